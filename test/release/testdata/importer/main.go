// Command importer is someone else's program. It prints who an EKS cluster takes it for.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authentication "k8s.io/client-go/kubernetes/typed/authentication/v1"
	"k8s.io/client-go/rest"

	"github.com/argocd-keyless/argocd-keyless/pkg/aws"
	"github.com/argocd-keyless/argocd-keyless/pkg/keyless"
)

func main() {
	server, name, ca := os.Args[1], os.Args[2], os.Args[3]
	config := &rest.Config{Host: server, TLSClientConfig: rest.TLSClientConfig{CAData: []byte(ca)}}
	if err := keyless.Configure(config, keyless.Auth{AWS: &aws.Config{ClusterName: name}}); err != nil {
		log.Fatal(err)
	}
	reviews := authentication.NewForConfigOrDie(config).SelfSubjectReviews()
	review, err := reviews.Create(context.Background(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(review.Status.UserInfo.Username)
}
