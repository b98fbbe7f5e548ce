# Adds argocd-cluster-registrar to an installation in the namespace argocd. Each of its
# --source-namespaces also needs the RoleBinding in source-namespace/.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
  - deployment.yaml
