apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-cm}
data:
  application.sync.impersonation.enabled: "true"
