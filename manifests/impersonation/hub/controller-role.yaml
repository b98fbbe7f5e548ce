- op: replace
  path: /rules
  value:
    # In-cluster apps. List each account that a project maps; an empty list allows them all.
    - apiGroups: [""]
      resources: [serviceaccounts]
      resourceNames: [argocd-deployer]
      verbs: [impersonate]
    # The cache of the hub.
    - apiGroups: ["*"]
      resources: ["*"]
      verbs: [get, list, watch]
    # The status, finalizers and events of Applications in other namespaces.
    - apiGroups: [argoproj.io]
      resources: [applications]
      verbs: [update, patch]
    - apiGroups: [""]
      resources: [events]
      verbs: [create]
