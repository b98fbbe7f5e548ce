package appaccess

import (
	"context"
	"errors"

	"github.com/argoproj/argo-cd/v2/pkg/apis/application/v1alpha1"
	"github.com/argoproj/gitops-engine/pkg/diff"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"

	"github.com/argocd-keyless/argocd-keyless/pkg/impersonation"
)

// ExplainDiff wraps the applier of server-side diff. kubectl's code builds its own transport from a
// kubeconfig, which acts as the account but explains no refusal.
func (a Access) ExplainDiff(applier diff.KubeApplier) diff.KubeApplier {
	if a.identity == nil {
		return applier
	}
	return explainingApplier{access: a, next: applier}
}

type explainingApplier struct {
	access Access
	next   diff.KubeApplier
}

func (e explainingApplier) ApplyResource(ctx context.Context, object *unstructured.Unstructured, dryRun cmdutil.DryRunStrategy, force, validate, serverSide bool, manager string) (string, error) {
	output, err := e.next.ApplyResource(ctx, object, dryRun, force, validate, serverSide, manager)
	if err == nil {
		return output, nil
	}
	identity := e.access.identity
	if identity.Refusal(err.Error()) != nil {
		return "", errors.New(identity.Annotate(err.Error()))
	}
	// kubectl reports a refused discovery without the cluster's words, so ask for them.
	if denial := e.access.connect(ctx); denial != nil && identity.Refusal(denial.Error()) != nil {
		return "", denial
	}
	return "", err
}

func (a Access) connect(ctx context.Context) error {
	config, err := a.RawConfig()
	if err != nil {
		return err
	}
	reviewer, err := impersonation.NewReviewer(config)
	if err != nil {
		return err
	}
	return reviewer.Connect(ctx)
}

// RefuseDiff returns an applier that fails with err, and its clean-up. Upstream goes on with nil
// for both when it cannot make an applier, and panics.
func RefuseDiff(err error) (diff.KubeApplier, func()) { return refusingApplier{err}, func() {} }

type refusingApplier struct{ err error }

func (r refusingApplier) ApplyResource(context.Context, *unstructured.Unstructured, cmdutil.DryRunStrategy, bool, bool, bool, string) (string, error) {
	return "", r.err
}

// LastDiffFailed reports whether the app's cached diffs are placeholders. They say "unchanged", so
// using them would turn a refused diff into Synced.
func LastDiffFailed(app *v1alpha1.Application) bool {
	return app.Status.Sync.Status == v1alpha1.SyncStatusCodeUnknown
}
