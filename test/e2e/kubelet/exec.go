package kubelet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/creack/pty"
	"k8s.io/apimachinery/pkg/types"
	protocols "k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/client-go/tools/remotecommand"
	streaming "k8s.io/kubelet/pkg/cri/streaming/remotecommand"
	utilexec "k8s.io/utils/exec"
)

const (
	commandPath = "/bin:/usr/bin"
	// drainTimeout bounds the wait for output that a background job keeps open.
	drainTimeout = 5 * time.Second
)

func (k *Kubelet) serveExec(w http.ResponseWriter, r *http.Request, pod *Pod) {
	options, err := streaming.NewOptions(r)
	command := r.URL.Query()["command"]
	if err != nil || len(command) == 0 {
		http.Error(w, "exec needs a command and at least one stream", http.StatusBadRequest)
		return
	}
	streaming.ServeExec(w, r, executor{k, pod}, pod.name.String(), "", r.PathValue("container"), command, options,
		streamIdleTimeout, streamCreationTimeout, protocols.SupportedStreamingProtocols)
}

// admitCommand counts a command for Close to wait on, unless Close has begun.
func (k *Kubelet) admitCommand() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	select {
	case <-k.stopped:
		return false
	default:
		k.commands.Add(1)
		return true
	}
}

type executor struct {
	kubelet *Kubelet
	pod     *Pod
}

// ExecInContainer runs the command on this machine.
func (e executor) ExecInContainer(ctx context.Context, _ string, _ types.UID, _ string, command []string,
	stdin io.Reader, stdout, stderr io.WriteCloser, tty bool, resize <-chan remotecommand.TerminalSize, _ time.Duration,
) error {
	path, err := e.find(command[0])
	if err != nil {
		return err
	}
	if !e.kubelet.admitCommand() {
		return errors.New("the node is shutting down")
	}
	defer e.kubelet.commands.Done()

	config := e.kubelet.config
	cmd := exec.CommandContext(ctx, path, command[1:]...)
	cmd.Dir = config.Dir
	cmd.Env = append(slices.Clone(config.Env),
		"PATH="+commandPath, "HOME="+config.Dir, "HOSTNAME="+e.pod.name.Name, "TERM=xterm")
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = drainTimeout
	if tty {
		err = runInTerminal(cmd, stdin, stdout, resize)
	} else {
		err = runWithPipes(cmd, stdin, stdout, stderr)
	}

	var exit *exec.ExitError
	if !errors.As(err, &exit) {
		return err
	}
	code := exit.ExitCode()
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		code = 128 + int(status.Signal())
	}
	return utilexec.CodeExitError{Err: err, Code: code}
}

// find resolves a command, and words a missing one as containerd with runc does.
func (e executor) find(command string) (string, error) {
	candidates, reason := []string{command}, fmt.Sprintf("stat %s: no such file or directory", command)
	if !strings.Contains(command, "/") {
		candidates, reason = nil, "executable file not found in $PATH"
		for _, dir := range filepath.SplitList(commandPath) {
			candidates = append(candidates, filepath.Join(dir, command))
		}
	}
	if image := e.pod.behavior.Commands; image == nil || slices.Contains(image, filepath.Base(command)) {
		for _, candidate := range candidates {
			if path, err := exec.LookPath(candidate); err == nil {
				return path, nil
			}
		}
	}
	return "", fmt.Errorf("failed to exec in container: failed to start exec %q: OCI runtime exec failed: "+
		"exec failed: unable to start container process: exec: %q: %s: unknown", e.pod.name.Name, command, reason)
}

func runWithPipes(cmd *exec.Cmd, stdin io.Reader, stdout, stderr io.Writer) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Stdout, cmd.Stderr = stdout, stderr
	if stdin != nil {
		// With cmd.Stdin, Wait would last until the client closed its input.
		pipe, err := cmd.StdinPipe()
		if err != nil {
			return err
		}
		go func() {
			_, _ = io.Copy(pipe, stdin)
			_ = pipe.Close()
		}()
	}
	return cmd.Run()
}

func runInTerminal(cmd *exec.Cmd, stdin io.Reader, stdout io.Writer, resize <-chan remotecommand.TerminalSize) error {
	terminal, err := pty.Start(cmd)
	if err != nil {
		return err
	}
	defer func() { _ = terminal.Close() }()

	hungUp := make(chan struct{})
	if stdin != nil {
		go func() {
			_, _ = io.Copy(terminal, stdin)
			close(hungUp)
		}()
	}
	if stdout == nil {
		stdout = io.Discard
	}
	drained := make(chan struct{})
	go func() {
		// Reading a terminal whose last user has gone ends in EIO, not EOF.
		_, _ = io.Copy(stdout, terminal)
		close(drained)
	}()

	err = superviseTerminal(cmd, terminal, resize, hungUp)
	select {
	case <-drained:
	case <-time.After(drainTimeout):
	}
	return err
}

// superviseTerminal applies resizes until the command ends, and hangs up when the client does.
func superviseTerminal(cmd *exec.Cmd, terminal *os.File, resize <-chan remotecommand.TerminalSize, hungUp <-chan struct{}) error {
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for {
		// Resizing and signalling fail only when the command has just ended.
		select {
		case size, open := <-resize:
			if !open {
				resize = nil
				continue
			}
			_ = pty.Setsize(terminal, &pty.Winsize{Rows: size.Height, Cols: size.Width})
		case <-hungUp:
			hungUp = nil
			_ = cmd.Process.Signal(syscall.SIGHUP)
		case err := <-exited:
			return err
		}
	}
}
