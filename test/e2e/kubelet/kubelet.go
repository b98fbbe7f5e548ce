// Package kubelet stands in for a node. It runs no containers, but serves exec, logs and
// port-forward to a real API server with the real streaming protocols.
package kubelet

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
)

// NodeName is the name of the Node that a Kubelet registers.
const NodeName = "local"

const (
	loopback              = "127.0.0.1"
	streamIdleTimeout     = time.Hour
	streamCreationTimeout = time.Minute
)

// Config says which cluster a Kubelet joins.
type Config struct {
	// Client must be allowed to manage nodes and pods.
	Client kubernetes.Interface
	// Certificate is served to the API server, and must be valid for 127.0.0.1.
	Certificate tls.Certificate
	// ClientCAPEM signs the API server's client certificate and no other.
	ClientCAPEM []byte
	// Dir is the home and working directory of commands.
	Dir string
	// Env is the environment of commands. Nothing is inherited.
	Env []string
}

// Kubelet is a running stand-in.
type Kubelet struct {
	config  Config
	server  *http.Server
	stop    context.CancelFunc
	stopped <-chan struct{}

	mu       sync.Mutex
	pods     map[types.NamespacedName]*Pod
	commands sync.WaitGroup
}

// Start listens on loopback and registers the Node. The context bounds only the start.
func Start(ctx context.Context, config Config) (*Kubelet, error) {
	clientCAs := x509.NewCertPool()
	if !clientCAs.AppendCertsFromPEM(config.ClientCAPEM) {
		return nil, errors.New("kubelet: ClientCAPEM holds no certificate")
	}
	listener, err := tls.Listen("tcp", loopback+":0", &tls.Config{
		Certificates: []tls.Certificate{config.Certificate},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    clientCAs,
		MinVersion:   tls.VersionTLS12,
	})
	if err != nil {
		return nil, fmt.Errorf("kubelet: %w", err)
	}
	lifetime, stop := context.WithCancel(context.Background())
	k := &Kubelet{config: config, stop: stop, stopped: lifetime.Done(), pods: map[types.NamespacedName]*Pod{}}

	mux := http.NewServeMux()
	mux.HandleFunc("/exec/{namespace}/{pod}/{container}", k.withPod(k.serveExec))
	mux.HandleFunc("/containerLogs/{namespace}/{pod}/{container}", k.withPod(serveLogs))
	mux.HandleFunc("/portForward/{namespace}/{pod}", k.withPod(servePortForward))
	k.server = &http.Server{
		Handler:           mux,
		ReadHeaderTimeout: time.Minute,
		// Closing the server does not end hijacked connections; this context does.
		BaseContext: func(net.Listener) context.Context { return lifetime },
	}
	go func() { _ = k.server.Serve(listener) }()

	if err := k.register(ctx, listener.Addr().(*net.TCPAddr).Port); err != nil {
		return nil, errors.Join(fmt.Errorf("kubelet: registering the node: %w", err), k.Close())
	}
	go k.finishDeletions(lifetime)
	return k, nil
}

// Close stops serving, and returns once every command has ended.
func (k *Kubelet) Close() error {
	k.mu.Lock()
	k.stop()
	k.mu.Unlock()
	err := k.server.Close()
	k.commands.Wait()
	return err
}

func (k *Kubelet) register(ctx context.Context, port int) error {
	_, err := k.config.Client.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: NodeName},
		Status: corev1.NodeStatus{
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: loopback}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(port)}},
			Conditions:      []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}, metav1.CreateOptions{})
	return err
}

func (k *Kubelet) withPod(serve func(http.ResponseWriter, *http.Request, *Pod)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		name := types.NamespacedName{Namespace: r.PathValue("namespace"), Name: r.PathValue("pod")}
		k.mu.Lock()
		pod := k.pods[name]
		k.mu.Unlock()
		if pod == nil {
			http.Error(w, fmt.Sprintf("pod %s does not exist", name), http.StatusNotFound)
			return
		}
		serve(w, r, pod)
	}
}
