# Dynamic cluster distribution keeps a ConfigMap, for which upstream relies on its ClusterRole.
- op: add
  path: /rules/-
  value: {apiGroups: [""], resources: [configmaps], verbs: [create]}
- op: add
  path: /rules/-
  value: {apiGroups: [""], resources: [configmaps], resourceNames: [argocd-app-controller-shard-cm], verbs: [update]}
