package kubernetes_test

import (
	"context"
	"fmt"
	"log"
	"net/url"

	"github.com/plunge-iac/plunge/internal/remote"
	"github.com/plunge-iac/plunge/stores/kubernetes"
)

// Open the namespace of plunge+k8s://state?kubeconfig=testdata/kubeconfig.yaml&context=staging.
// Opening sends no request. To read and write keys, pass the bucket to [remote.New].
func ExampleDriver() {
	bucket, err := kubernetes.Driver().Open(context.Background(), remote.Address{
		Bucket: "state",
		Query:  url.Values{"kubeconfig": {"testdata/kubeconfig.yaml"}, "context": {"staging"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("location:", bucket.Location)
	fmt.Println("a small record fits in a Secret:", bucket.Fits([]byte("{}")))
	// Output:
	// location: staging.invalid:6443
	// a small record fits in a Secret: true
}
