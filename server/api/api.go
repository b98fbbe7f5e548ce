// Package api lists the calls that we add to argocd-server.
package api

import (
	"k8s.io/client-go/tools/cache"

	applisters "github.com/argoproj/argo-cd/v2/pkg/client/listers/application/v1alpha1"
	servercache "github.com/argoproj/argo-cd/v2/server/cache"
	"github.com/argoproj/argo-cd/v2/util/db"
	"github.com/argoproj/argo-cd/v2/util/rbac"
	"github.com/argoproj/argo-cd/v2/util/settings"

	"github.com/argocd-keyless/argocd-keyless/server/accounts"
	"github.com/argocd-keyless/argocd-keyless/server/clusterlookup"
	"github.com/argocd-keyless/argocd-keyless/server/diagnose"
	"github.com/argocd-keyless/argocd-keyless/server/rpc"
)

// Server is the parts of argocd-server that our calls use.
type Server struct {
	Namespace     string
	AppNamespaces []string
	DB            db.ArgoDB
	Enforcer      *rbac.Enforcer
	Settings      *settings.SettingsManager
	Cache         *servercache.Cache
	Apps          applisters.ApplicationLister
	Projects      cache.SharedIndexInformer
}

// Handlers returns our calls. It only wires them up, so the zero Server serves to describe them.
func (s Server) Handlers() []rpc.Handler {
	return []rpc.Handler{
		diagnose.Service{DB: s.DB, Enforcer: s.Enforcer, Settings: s.Settings, Cache: s.Cache}.Handler(),
		clusterlookup.Handler(s.Enforcer),
		accounts.CheckProject.Handle("Check the service accounts of a project's apps", s.accounts().CheckProject),
		accounts.ListForCluster.Handle("List the projects and service accounts that deploy to a cluster", s.accounts().ListForCluster),
	}
}
