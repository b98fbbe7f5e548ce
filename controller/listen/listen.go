// Package listen lets the application controller's metrics server bind to one address, as the
// other components' can.
package listen

import (
	"cmp"
	"net"
	"os"
	"strconv"
)

// MetricsAddress is stock's address unless ARGOCD_CONTROLLER_METRICS_LISTEN_ADDRESS names another.
func MetricsAddress(port int) string {
	return net.JoinHostPort(cmp.Or(os.Getenv("ARGOCD_CONTROLLER_METRICS_LISTEN_ADDRESS"), "0.0.0.0"), strconv.Itoa(port))
}
