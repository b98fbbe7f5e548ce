# Replace both placeholders with the email of Argo CD's Google service account.
controller:
  serviceAccount:
    annotations: {iam.gke.io/gcp-service-account: SERVICE_ACCOUNT}
server:
  serviceAccount:
    annotations: {iam.gke.io/gcp-service-account: SERVICE_ACCOUNT}
