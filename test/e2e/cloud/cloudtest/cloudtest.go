// Package cloudtest ties the cloud emulators to the tests of a package that calls them in-process.
// Such tests change the process's environment, so they cannot be parallel.
package cloudtest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/test/e2e/cloud"
)

// Main is a whole TestMain. It stores the running emulators in clouds, and makes the process a pod
// that reaches nothing else and has no identity.
func Main(m *testing.M, clouds **cloud.Cloud) {
	if err := run(m, clouds); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M, clouds **cloud.Cloud) (err error) {
	dir, err := os.MkdirTemp("", "cloud-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if *clouds, err = cloud.Start(dir); err != nil {
		return err
	}
	cloud.ScrubProcess((*clouds).Env())
	m.Run()
	return (*clouds).Close()
}

// Become gives the process an identity until the test ends: Become(clouds.AWS.IRSA(role))(t).
func Become(env []string, err error) func(*testing.T) {
	return func(t *testing.T) {
		t.Helper()
		require.NoError(t, err)
		cloud.Setenv(t, env)
	}
}

// Name returns a name that no other test, and no other run of this one, has.
func Name(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:8]) }

// RequireFailure checks that err has the reason and a fix, mentions each text, and holds none of
// the clouds' secrets.
func RequireFailure(t *testing.T, clouds *cloud.Cloud, err error, reason diagnosis.Reason, mentions ...string) {
	t.Helper()
	failure := diagnosis.From(err)
	require.NotNil(t, failure, "not a diagnosis: %v", err)
	assert.Equal(t, reason, failure.Reason, "%v", err)
	assert.NotEmpty(t, failure.Fix, "%v", err)
	for _, text := range mentions {
		assert.ErrorContains(t, err, text)
	}
	for _, secret := range clouds.Secrets() {
		assert.NotContains(t, err.Error(), secret)
	}
}
