package keyless_test

import (
	"errors"
	"fmt"
	"log"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/argocd-keyless/argocd-keyless/pkg/aws"
	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
	"github.com/argocd-keyless/argocd-keyless/pkg/gcp"
	"github.com/argocd-keyless/argocd-keyless/pkg/keyless"
)

// Any client made from the config fetches a token at its first request, and renews it from then on.
func ExampleConfigure_gke() {
	config := &rest.Config{Host: "https://gke-0123.europe-west1.gke.goog"}
	if err := keyless.Configure(config, keyless.Auth{GCP: &gcp.Config{}}); err != nil {
		log.Fatal(err)
	}
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(client.RESTClient().Get().AbsPath("/version").URL(), "with", config.AuthProvider.Name)
	// Output: https://gke-0123.europe-west1.gke.goog/version?timeout=32s with argocd-keyless
}

// The native credential takes the place of one that the config had.
func ExampleConfigure_eks() {
	config := &rest.Config{Host: "https://0123.gr7.eu-west-1.eks.amazonaws.com", BearerToken: "stored"}
	auth := keyless.Auth{AWS: &aws.Config{ClusterName: "prod", RoleARN: "arn:aws:iam::222222222222:role/deployer"}}
	if err := keyless.Configure(config, auth); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("provider %s, token %q\n", auth.Provider(), config.BearerToken)
	// Output: provider aws, token ""
}

// Failures of Configure, and of fetching a token during a request, have a stage, a reason and a fix.
func ExampleConfigure_failure() {
	err := keyless.Configure(&rest.Config{Host: "http://cluster.example"}, keyless.Auth{GCP: &gcp.Config{}})

	var failure *diagnosis.Error
	if errors.As(err, &failure) {
		fmt.Println(failure.Stage, failure.Reason)
		fmt.Println(failure.Fix)
	}
	// Output:
	// config InvalidConfig
	// Use the cluster's https:// address.
}
