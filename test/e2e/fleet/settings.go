package fleet

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"

	"golang.org/x/crypto/bcrypt"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	settingsName = "argocd-cm"
	rbacName     = "argocd-rbac-cm"
	secretName   = "argocd-secret"
)

func (a *ArgoCD) installSettings(ctx context.Context) error {
	a.Password = rand.Text()
	hash, err := a.passwordHash()
	if err != nil {
		return err
	}
	core := a.fleet.Hub.Client.CoreV1()
	meta := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: name, Labels: map[string]string{"app.kubernetes.io/part-of": "argocd"}}
	}
	for name, data := range map[string]map[string]string{
		settingsName: a.options.Settings, rbacName: a.options.RBAC,
		"argocd-ssh-known-hosts-cm": nil, "argocd-tls-certs-cm": nil, "argocd-gpg-keys-cm": nil, "argocd-cmd-params-cm": nil,
	} {
		configMap := &corev1.ConfigMap{ObjectMeta: meta(name), Data: data}
		if _, err := core.ConfigMaps(a.Namespace).Create(ctx, configMap, metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("creating %s: %w", name, err)
		}
	}
	secret := &corev1.Secret{ObjectMeta: meta(secretName), StringData: map[string]string{
		"admin.password": hash, "admin.passwordMtime": "2020-01-01T00:00:00Z", "server.secretkey": rand.Text(),
	}}
	if _, err := core.Secrets(a.Namespace).Create(ctx, secret, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("creating %s: %w", secretName, err)
	}
	return a.ApplyProject(ctx, "default", nil)
}

func (a *ArgoCD) passwordHash() (string, error) {
	hash, err := bcrypt.GenerateFromPassword([]byte(a.Password), bcrypt.MinCost)
	return string(hash), err
}

// PatchSettings sets keys of argocd-cm; an empty value removes its key. The components follow a
// moment later.
func (a *ArgoCD) PatchSettings(ctx context.Context, data map[string]string) error {
	return a.patchConfigMap(ctx, settingsName, data)
}

// patchRBAC is PatchSettings for argocd-rbac-cm.
func (a *ArgoCD) patchRBAC(ctx context.Context, data map[string]string) error {
	return a.patchConfigMap(ctx, rbacName, data)
}

func (a *ArgoCD) patchConfigMap(ctx context.Context, name string, data map[string]string) error {
	changes := map[string]any{}
	for key, value := range data {
		changes[key] = value
		if value == "" {
			changes[key] = nil
		}
	}
	patch, err := json.Marshal(map[string]any{"data": changes})
	if err != nil {
		return err
	}
	configMaps := a.fleet.Hub.Client.CoreV1().ConfigMaps(a.Namespace)
	if _, err := configMaps.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return fmt.Errorf("patching %s: %w", name, err)
	}
	return nil
}

// AddAccount creates a local account and logs it in. Each policy is a line of Argo CD's RBAC, such
// as "p, alice, clusters, get, *, allow".
func (a *ArgoCD) AddAccount(ctx context.Context, name string, policies ...string) (*Session, error) {
	if err := a.patchRBAC(ctx, map[string]string{"policy." + name + ".csv": strings.Join(policies, "\n")}); err != nil {
		return nil, err
	}
	if err := a.PatchSettings(ctx, map[string]string{"accounts." + name: "login"}); err != nil {
		return nil, err
	}
	hash, err := a.passwordHash()
	if err != nil {
		return nil, err
	}
	patch, err := json.Marshal(map[string]any{"stringData": map[string]string{"accounts." + name + ".password": hash}})
	if err != nil {
		return nil, err
	}
	secrets := a.fleet.Hub.Client.CoreV1().Secrets(a.Namespace)
	if _, err := secrets.Patch(ctx, secretName, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return nil, fmt.Errorf("setting the password of %s: %w", name, err)
	}
	return a.login(ctx, name)
}
