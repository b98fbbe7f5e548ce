package fleet

import (
	"context"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// tokenLifetime outlasts a demo that is left running.
const tokenLifetime = 30 * 24 * time.Hour

// AllNamespaces makes a grant cluster-wide.
const AllNamespaces = metav1.NamespaceAll

// ServiceAccountUser returns the user name under which a ServiceAccount authenticates.
func ServiceAccountUser(namespace, name string) string {
	return "system:serviceaccount:" + namespace + ":" + name
}

// CreateServiceAccount creates a ServiceAccount, or sets the annotations of an existing one.
func (c *Cluster) CreateServiceAccount(ctx context.Context, namespace, name string, annotations map[string]string) error {
	account := newObject("v1", "ServiceAccount", name, nil)
	account.SetAnnotations(annotations)
	return c.applyObjects(ctx, namespace, account)
}

// ServiceAccountToken issues a token for the audiences, or without any for the cluster itself.
func (c *Cluster) ServiceAccountToken(ctx context.Context, namespace, name string, audiences ...string) (string, error) {
	issued, err := c.Client.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, name, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{Audiences: audiences, ExpirationSeconds: new(int64(tokenLifetime.Seconds()))},
	}, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("issuing a token for %s/%s on %s: %w", namespace, name, c.Name, err)
	}
	return issued.Status.Token, nil
}

// GrantClusterRole gives a user a ClusterRole in one namespace or in AllNamespaces, and waits until
// the API server honours it.
func (c *Cluster) GrantClusterRole(ctx context.Context, user, namespace, clusterRole string) error {
	rbac := c.Client.RbacV1()
	role, err := rbac.ClusterRoles().Get(ctx, clusterRole, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("granting %s to %s on %s: %w", clusterRole, user, c.Name, err)
	}
	meta := metav1.ObjectMeta{GenerateName: "fleet-"}
	subjects := []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}}
	ref := rbacv1.RoleRef{Kind: "ClusterRole", Name: clusterRole}
	if namespace == AllNamespaces {
		binding := &rbacv1.ClusterRoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: ref}
		_, err = rbac.ClusterRoleBindings().Create(ctx, binding, metav1.CreateOptions{})
	} else {
		binding := &rbacv1.RoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: ref}
		_, err = rbac.RoleBindings(namespace).Create(ctx, binding, metav1.CreateOptions{})
	}
	if err != nil {
		return fmt.Errorf("granting %s to %s on %s: %w", clusterRole, user, c.Name, err)
	}
	return c.waitUntilAllowed(ctx, user, namespace, role.Rules)
}

// GrantRules is GrantClusterRole for a new role with these rules.
func (c *Cluster) GrantRules(ctx context.Context, user, namespace string, rules ...rbacv1.PolicyRule) error {
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{GenerateName: "fleet-"}, Rules: rules}
	role, err := c.Client.RbacV1().ClusterRoles().Create(ctx, role, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("creating a role for %s on %s: %w", user, c.Name, err)
	}
	return c.GrantClusterRole(ctx, user, namespace, role.Name)
}

// waitUntilAllowed asks about the first rule on resources, as the authorizer reads from a cache.
func (c *Cluster) waitUntilAllowed(ctx context.Context, user, namespace string, rules []rbacv1.PolicyRule) error {
	for _, rule := range rules {
		if len(rule.Resources) == 0 {
			continue
		}
		action := &authorizationv1.ResourceAttributes{
			Namespace: namespace, Verb: rule.Verbs[0], Group: rule.APIGroups[0], Resource: rule.Resources[0],
		}
		if len(rule.ResourceNames) > 0 {
			action.Name = rule.ResourceNames[0]
		}
		question := &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: action},
		}
		return Wait(ctx, "a grant to take effect", func(ctx context.Context) error {
			answer, err := c.Client.AuthorizationV1().SubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
			if err == nil && !answer.Status.Allowed {
				return fmt.Errorf("%s may not %s %s", user, action.Verb, action.Resource)
			}
			return err
		})
	}
	return nil
}

// aggregateRoles fills view, edit and admin, which is a controller manager's job. Each includes the
// one before it.
func (c *Cluster) aggregateRoles(ctx context.Context) error {
	roles := c.Client.RbacV1().ClusterRoles()
	for _, name := range []string{"view", "edit", "admin"} {
		role, err := roles.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		parts, err := roles.List(ctx, metav1.ListOptions{LabelSelector: rbacv1.GroupName + "/aggregate-to-" + name + "=true"})
		if err != nil {
			return err
		}
		for _, part := range parts.Items {
			role.Rules = append(role.Rules, part.Rules...)
		}
		if _, err := roles.Update(ctx, role, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	return nil
}
