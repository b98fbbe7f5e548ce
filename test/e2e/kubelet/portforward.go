package kubelet

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubelet/pkg/cri/streaming/portforward"
)

func servePortForward(w http.ResponseWriter, r *http.Request, pod *Pod) {
	options, err := portforward.NewV4Options(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	portforward.ServePortForward(w, r, forwarder{pod}, pod.name.String(), "", options,
		streamIdleTimeout, streamCreationTimeout, portforward.SupportedProtocols)
}

type forwarder struct{ pod *Pod }

// PortForward joins the stream to the loopback port that stands for the pod's port.
func (f forwarder) PortForward(ctx context.Context, _ string, _ types.UID, port int32, stream io.ReadWriteCloser) error {
	target, ok := f.pod.behavior.Ports[port]
	if !ok {
		return fmt.Errorf("failed to connect to localhost:%d inside the pod: connection refused", port)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(loopback, strconv.Itoa(target)))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()

	// A failed copy means that one side hung up, which is how forwarding ends.
	go func() {
		_, _ = io.Copy(conn, stream)
		_ = conn.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(stream, conn)
	return nil
}
