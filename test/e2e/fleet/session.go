package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

// Session is a logged-in user of an installation.
type Session struct {
	// Token authenticates gRPC (as the metadata "token"), REST and the terminal.
	Token string

	argo *ArgoCD
	user string
}

func (a *ArgoCD) login(ctx context.Context, user string) (*Session, error) {
	session := &Session{argo: a, user: user}
	credentials := map[string]string{"username": user, "password": a.Password}
	var answer struct{ Token string }
	err := Wait(ctx, user+" to log in", func(ctx context.Context) error {
		return session.REST(ctx, http.MethodPost, "/api/v1/session", credentials, &answer)
	})
	if err != nil {
		return nil, err
	}
	session.Token = answer.Token
	return session, nil
}

// REST calls the API at a path such as "/api/v1/clusters". It sends body as JSON and decodes the
// answer into result; either may be nil or a json.RawMessage. A refusal is an *HTTPError.
func (s *Session) REST(ctx context.Context, method, path string, body, result any) (err error) {
	var payload []byte
	if body != nil {
		if payload, err = json.Marshal(body); err != nil {
			return err
		}
	}
	header := http.Header{"Content-Type": {"application/json"}}
	if s.Token != "" {
		header.Set("Authorization", "Bearer "+s.Token)
	}
	answer, err := send(ctx, method, s.argo.URL+path, header, payload)
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal(answer, result)
}

// LoginEnv returns the variables that point the CLI at the installation as this user.
func (s *Session) LoginEnv() []string {
	return []string{"ARGOCD_SERVER=" + s.argo.Addr, "ARGOCD_AUTH_TOKEN=" + s.Token, "ARGOCD_OPTS=--plaintext"}
}

// CLI returns the argocd command, logged in. It has no kubeconfig and no cloud identity.
func (s *Session) CLI() CLI { return CLI{argo: s.argo, user: s.user, env: s.LoginEnv()} }

// CoreCLI returns the argocd command in --core mode, as an administrator of the hub. It also serves
// for `argocd admin`.
func (a *ArgoCD) CoreCLI() CLI {
	return CLI{argo: a, user: "core", env: []string{"KUBECONFIG=" + a.Kubeconfig, "ARGOCD_OPTS=--core"}}
}

// CLI runs the argocd command in a scrubbed environment.
type CLI struct {
	argo  *ArgoCD
	user  string
	env   []string
	stdin string
	// binary, if set, is another argocd than the installation's.
	binary string
}

// WithEnv returns a CLI with more environment, such as a KUBECONFIG.
func (c CLI) WithEnv(env ...string) CLI {
	c.env = slices.Concat(c.env, env)
	return c
}

// WithStdin returns a CLI that reads this input.
func (c CLI) WithStdin(input string) CLI {
	c.stdin = input
	return c
}

// Result is what a command printed, and how it ended.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// Run runs the command, for five minutes at most. Any exit code but zero is also an error, which
// quotes the output.
func (c CLI) Run(ctx context.Context, args ...string) (Result, error) {
	fleet := c.argo.fleet
	dir := filepath.Join(c.argo.dir, "cli", c.user)
	env, err := fleet.Environment(dir)
	if err != nil {
		return Result{ExitCode: -1}, err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	defer context.AfterFunc(fleet.lifetime, cancel)()

	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, cmp.Or(c.binary, c.argo.CLIPath), args...)
	cmd.Dir, cmd.Env = dir, slices.Concat(env, []string{c.argo.pathVariable()}, c.env)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(c.stdin), &stdout, &stderr
	cmd.SysProcAttr = childAttributes()
	cmd.Cancel = func() error { return killGroup(cmd.Process.Pid) }
	cmd.WaitDelay = 10 * time.Second

	runtime.LockOSThread() // see Process.respawn
	err = cmd.Run()
	runtime.UnlockOSThread()

	result := Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: cmd.ProcessState.ExitCode()}
	if err != nil {
		err = fmt.Errorf("argocd %s: %w\n%s%s", strings.Join(args, " "), errors.Join(err, ctx.Err()), result.Stdout, result.Stderr)
	}
	return result, err
}
