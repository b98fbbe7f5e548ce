# All that Argo CD's credential needs in a cluster once impersonation is on and enforced.
# Put the credential in the group argocd-hub, or patch the binding's subjects.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - role.yaml
  - binding.yaml
