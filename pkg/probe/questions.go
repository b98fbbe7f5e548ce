package probe

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"path"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
)

// review is the body of a question about ourselves. The server takes its kind from the path.
type review struct {
	Spec any `json:"spec,omitempty"`
}

// serverVersion is in the form that Argo CD reports. Anonymous callers get it too.
func (c *client) serverVersion(ctx context.Context) (string, error) {
	var info version.Info
	if err := c.call(ctx, "/version", nil, &info); err != nil {
		return "", err
	}
	if info.Major+info.GitVersion == "" {
		return "", Answer{Code: http.StatusOK}.Err()
	}
	text := diagnosis.Scrub(info.Major + "." + info.Minor)
	return text[:min(len(text), 32)], nil
}

// whoAmI returns who the cluster says we are, which is empty if it cannot say.
func (c *client) whoAmI(ctx context.Context, apiVersion string) (string, error) {
	var answer authenticationv1.SelfSubjectReview
	err := c.call(ctx, "/apis/authentication.k8s.io/"+apiVersion+"/selfsubjectreviews", review{}, &answer)
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsForbidden(err) {
		return diagnosis.Scrub(refusedUser(status.ErrStatus.Message)), nil
	}
	return diagnosis.Scrub(answer.Status.UserInfo.Username), err
}

// right is one verb on one kind. An empty namespace means the whole cluster.
type right struct {
	verb, namespace string
	schema.GroupVersionResource
}

// question asks a cluster whether we have a right.
type question func(*client, context.Context, right) (bool, error)

// lists tries the right itself, for a cluster that allows no review.
func (c *client) lists(ctx context.Context, r right) (bool, error) {
	address := path.Join("/apis", r.Group, r.Version)
	if r.Group == "" {
		address = path.Join("/api", r.Version)
	}
	if r.namespace != "" {
		address += "/namespaces/" + url.PathEscape(r.namespace)
	}
	err := c.call(ctx, address+"/"+r.Resource+"?limit=1", nil, &struct{}{})
	if apierrors.IsForbidden(err) {
		return false, nil
	}
	return err == nil, err
}

func (c *client) may(ctx context.Context, r right) (bool, error) {
	var answer authorizationv1.SelfSubjectAccessReview
	err := c.call(ctx, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review{authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: r.verb, Namespace: r.namespace, Group: r.Group, Resource: r.Resource},
	}}, &answer)
	return answer.Status.Allowed, err
}

func (c *client) rules(ctx context.Context, namespace string) (authorizationv1.SubjectRulesReviewStatus, error) {
	// The review needs a namespace. In one without bindings, only cluster-wide rules apply.
	if namespace == "" {
		namespace = "argocd-keyless-no-such-namespace"
	}
	var answer authorizationv1.SelfSubjectRulesReview
	err := c.call(ctx, "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", review{authorizationv1.SelfSubjectRulesReviewSpec{Namespace: namespace}}, &answer)
	return answer.Status, err
}
