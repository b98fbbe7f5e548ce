package workload

import (
	"context"
	"errors"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
)

// Namespace holds the account. Every cluster has it, and tenants have no rights in it.
const Namespace = metav1.NamespaceSystem

// Why an account cannot be set up. docs/cluster-api.md has a row for each.
const (
	AccountConflict diagnosis.Reason = "AccountConflict"
	RoleMissing     diagnosis.Reason = "RoleMissing"
)

const managedByLabel = "app.kubernetes.io/managed-by"

// Account is a ServiceAccount and its one role.
type Account struct {
	Name string
	// Role is ReadAndImpersonate or the name of a ClusterRole that the cluster has.
	Role string
	// Impersonated names the ServiceAccounts, in any namespace, that ReadAndImpersonate may act as.
	Impersonated []string
}

// Token is a ServiceAccount token.
type Token struct {
	Value   string
	Expires time.Time
}

func ownMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Labels: map[string]string{managedByLabel: Manager}}
}

func checkOwned(kind string, object metav1.Object) error {
	if object.GetLabels()[managedByLabel] == Manager {
		return nil
	}
	return diagnosis.New(diagnosis.Config, AccountConflict, "the workload cluster has a %s %s that the registrar did not create", kind, object.GetName()).
		WithFix("Remove it, or hand it over with the label %s=%s.", managedByLabel, Manager)
}

// Ensure creates or repairs the account and its rights. Tokens die with the UID that it returns.
func (c *Client) Ensure(ctx context.Context, account Account) (types.UID, error) {
	accounts := c.kube.CoreV1().ServiceAccounts(Namespace)
	found, err := accounts.Get(ctx, account.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		found, err = accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: ownMeta(account.Name), AutomountServiceAccountToken: new(false)}, metav1.CreateOptions{})
	}
	if err == nil {
		err = checkOwned("ServiceAccount", found)
	}
	if err != nil {
		return "", c.explain("setting up ServiceAccount "+Namespace+"/"+account.Name, err)
	}
	return found.UID, c.explain("granting the role "+account.Role, c.grant(ctx, account))
}

// Issue requests a token. The cluster may give it another lifetime.
func (c *Client) Issue(ctx context.Context, name string, lifetime time.Duration) (Token, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(lifetime.Seconds()))}}
	issued, err := c.kube.CoreV1().ServiceAccounts(Namespace).CreateToken(ctx, name, request, metav1.CreateOptions{})
	if err == nil && issued.Status.Token == "" {
		err = errors.New("the answer holds no token")
	}
	if err != nil {
		return Token{}, c.explain("requesting a token for "+Namespace+"/"+name, err)
	}
	return Token{issued.Status.Token, issued.Status.ExpirationTimestamp.Time}, nil
}

// Revoke removes the account, which ends its tokens, and its rights.
func (c *Client) Revoke(ctx context.Context, name string) error {
	rbac := c.kube.RbacV1()
	err := deleteOwned(ctx, c.kube.CoreV1().ServiceAccounts(Namespace), name)
	if err == nil {
		err = errors.Join(deleteOwned(ctx, rbac.ClusterRoleBindings(), name), deleteOwned(ctx, rbac.ClusterRoles(), name))
	}
	return c.explain("removing ServiceAccount "+Namespace+"/"+name, err)
}

type getDeleter[T metav1.Object] interface {
	Get(context.Context, string, metav1.GetOptions) (T, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

func deleteOwned[T metav1.Object](ctx context.Context, objects getDeleter[T], name string) error {
	object, err := objects.Get(ctx, name, metav1.GetOptions{})
	if err == nil && object.GetLabels()[managedByLabel] == Manager {
		err = objects.Delete(ctx, name, *metav1.NewPreconditionDeleteOptions(string(object.GetUID())))
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
