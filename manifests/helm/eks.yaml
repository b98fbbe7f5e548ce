# Replace both placeholders with the ARN of Argo CD's IAM role.
controller:
  serviceAccount:
    annotations: {eks.amazonaws.com/role-arn: ROLE_ARN}
server:
  serviceAccount:
    annotations: {eks.amazonaws.com/role-arn: ROLE_ARN}
