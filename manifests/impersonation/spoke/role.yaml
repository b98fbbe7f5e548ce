apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: argocd-hub
rules:
  # Everything done for an app. List each account that a project maps; an empty list allows them all.
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [argocd-deployer]
    verbs: [impersonate]
  # The controller's cache of the cluster.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [get, list, watch]
