package s3_test

import (
	"context"
	"fmt"
	"log"
	"net/url"

	"github.com/plunge-iac/plunge/internal/remote"
	"github.com/plunge-iac/plunge/stores/s3"
)

// Open the bucket of plunge+s3://state?endpoint=minio.invalid:9000&anonymous=true, on a server that imitates S3.
// Opening sends no request. To read and write keys, pass the bucket to [remote.New].
func ExampleDriver() {
	bucket, err := s3.Driver().Open(context.Background(), remote.Address{
		Bucket: "state",
		Query:  url.Values{"endpoint": {"minio.invalid:9000"}, "anonymous": {"true"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("location:", bucket.Location)
	fmt.Println("credentials:", bucket.Credentials)
	fmt.Println("has to prove its conditional writes:", bucket.Custom)
	// Output:
	// location: minio.invalid:9000
	// credentials: none
	// has to prove its conditional writes: true
}
