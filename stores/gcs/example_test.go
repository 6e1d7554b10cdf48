package gcs_test

import (
	"context"
	"fmt"
	"log"
	"net/url"
	"os"

	"github.com/plunge-iac/plunge/internal/remote"
	"github.com/plunge-iac/plunge/stores/gcs"
)

// Open the bucket of plunge+gs://state?anonymous=true, in an emulator.
// Opening sends no request. To read and write keys, pass the bucket to [remote.New].
func ExampleDriver() {
	if err := os.Setenv("STORAGE_EMULATOR_HOST", "emulator.invalid:4443"); err != nil {
		log.Fatal(err)
	}
	defer os.Unsetenv("STORAGE_EMULATOR_HOST")

	bucket, err := gcs.Driver().Open(context.Background(), remote.Address{
		Bucket: "state",
		Query:  url.Values{"anonymous": {"true"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("location:", bucket.Location)
	fmt.Println("credentials:", bucket.Credentials)
	fmt.Println("has to prove its conditional writes:", bucket.Custom)
	// Output:
	// location: emulator.invalid:4443
	// credentials: none
	// has to prove its conditional writes: true
}
