package azblob_test

import (
	"context"
	"fmt"
	"log"
	"net/url"
	"os"

	"github.com/plunge-iac/plunge/internal/remote"
	"github.com/plunge-iac/plunge/stores/azblob"
)

// Open the container of plunge+azblob://state?endpoint=http://azurite.invalid:10000/acme, with an account key.
// Opening sends no request. To read and write keys, pass the bucket to [remote.New].
func ExampleDriver() {
	for name, value := range map[string]string{"AZURE_STORAGE_ACCOUNT": "acme", "AZURE_STORAGE_KEY": "ZHVtbXk="} {
		if err := os.Setenv(name, value); err != nil {
			log.Fatal(err)
		}
		defer os.Unsetenv(name)
	}

	bucket, err := azblob.Driver().Open(context.Background(), remote.Address{
		Bucket: "state",
		Query:  url.Values{"endpoint": {"http://azurite.invalid:10000/acme"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("location:", bucket.Location)
	fmt.Println("credentials:", bucket.Credentials)
	fmt.Println("has to prove its conditional writes:", bucket.Custom)
	// Output:
	// location: azurite.invalid:10000/acme
	// credentials: AZURE_STORAGE_KEY
	// has to prove its conditional writes: true
}
