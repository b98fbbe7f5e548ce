# Upstream's tests that the patches break on purpose: package, then test, then the reason.
# `make test-upstream` fails for a broken test that is not here, and for one here that is not broken.
argo-cd/controller:
  TestSyncWithImpersonate/sync_with_impersonation_and_no_matching_service_account: >-
    The sync fails as before. Its message is ours, which names the project and the mappings tried.
  TestSyncWithImpersonate/sync_with_impersonation_and_empty_service_account_match: >-
    The sync fails as before. Its message is ours, which names the mapping and what an account's name may be.
argo-cd/util/db:
  Test_secretToCluster_InvalidConfig: >-
    A Secret whose config cannot be read is listed as Failed, with the cause. Upstream returns an error and leaves it out.
gitops-engine/pkg/utils/kube:
  TestInClusterKubeConfig: >-
    A config with no credential no longer gets the pod's own token, which stock sends to remote clusters.
    The in-cluster config names its token file, and keeps it.
