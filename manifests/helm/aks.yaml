# Replace both placeholders with the client ID of Argo CD's workload identity.
controller:
  serviceAccount:
    annotations: {azure.workload.identity/client-id: CLIENT_ID}
  podLabels: {azure.workload.identity/use: "true"}
server:
  serviceAccount:
    annotations: {azure.workload.identity/client-id: CLIENT_ID}
  podLabels: {azure.workload.identity/use: "true"}
