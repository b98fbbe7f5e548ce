# The same as the component in ../impersonation/hub. See docs/impersonation.md.
configs:
  cm:
    application.sync.impersonation.enabled: "true"
controller:
  clusterRoleRules:
    enabled: true
    rules:
      - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [argocd-deployer], verbs: [impersonate]}
      - {apiGroups: ["*"], resources: ["*"], verbs: [get, list, watch]}
      - {apiGroups: [argoproj.io], resources: [applications], verbs: [update, patch]}
      - {apiGroups: [""], resources: [events], verbs: [create]}
server:
  clusterRoleRules:
    enabled: true
    rules:
      - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [argocd-deployer], verbs: [impersonate]}
      - {apiGroups: [argoproj.io], resources: [applications, applicationsets], verbs: [get, list, watch]}
      - {apiGroups: [argoproj.io], resources: [applications], verbs: [patch, delete]}
      - {apiGroups: [""], resources: [events], verbs: [list]}
