package registrar

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestTokensAreRenewedWellAhead(t *testing.T) {
	issued := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct{ granted, renewAfter, want time.Duration }{
		"as asked":                      {24 * time.Hour, 0, 8 * time.Hour},
		"capped by the cluster":         {time.Hour, 0, 20 * time.Minute},
		"sooner by flag":                {24 * time.Hour, time.Hour, time.Hour},
		"never later by flag":           {time.Hour, 2 * time.Hour, 20 * time.Minute},
		"the cluster's clock is behind": {-time.Hour, 0, shortestRenewal},
		"the cluster's clock is ahead":  {1000 * time.Hour, 0, 8 * time.Hour},
	} {
		entry := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{
			tokenIssuedAnnotation: issued.Format(time.RFC3339), tokenExpiresAnnotation: issued.Add(c.granted).Format(time.RFC3339),
		}}}
		assert.Equal(t, c.want, Options{TokenLifetime: 24 * time.Hour, RenewAfter: c.renewAfter}.renewalTime(entry).Sub(issued), name)
	}
	assert.True(t, Options{}.renewalTime(&corev1.Secret{}).Before(time.Now()), "a token of unknown age is renewed at once")
}

func TestReadiness(t *testing.T) {
	const initialized = `status: {conditions: [{type: ControlPlaneInitialized, status: "True"}]}`
	for text, want := range map[string]bool{
		`status: {infrastructureReady: true}`:                                 false,
		`status: {controlPlaneReady: true}`:                                   true,
		`status: {initialization: {infrastructureProvisioned: true}}`:         false,
		`status: {initialization: {controlPlaneInitialized: true}}`:           true,
		`status: {conditions: [{type: ControlPlaneInitialized, status: ""}]}`: false,
		initialized: true,
		initialized + "\nspec: {controlPlaneRef: {kind: KubeadmControlPlane}}": false,
	} {
		cluster := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte(text), &cluster.Object))
		assert.Equal(t, want, ready(cluster), text)
	}
}

func TestACopyOfAnEntryIsNotOurs(t *testing.T) {
	for name, want := range map[string]bool{"registered-a.prod": true, "registered-a.prod-backup": false} {
		_, owned := ownerOf(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{sourceAnnotation: "Cluster/a/prod"}}})
		assert.Equal(t, want, owned, name)
	}
}
