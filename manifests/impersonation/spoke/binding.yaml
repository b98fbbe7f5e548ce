apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: argocd-hub
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: argocd-hub}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: argocd-hub}
