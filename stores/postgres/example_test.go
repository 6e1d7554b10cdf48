package postgres_test

import (
	"context"
	"fmt"
	"log"
	"net/url"

	"github.com/plunge-iac/plunge/internal/remote"
	"github.com/plunge-iac/plunge/stores/postgres"
)

// Open the table of plunge+postgres://deployer:secret@db.invalid:5432/infra?table=state.
// Opening sends no request. To read and write keys, pass the bucket to [remote.New].
func ExampleDriver() {
	bucket, err := postgres.Driver().Open(context.Background(), remote.Address{Query: url.Values{
		"user": {"deployer"}, "password": {"secret"}, "host": {"db.invalid"}, "port": {"5432"}, "dbname": {"infra"}, "table": {"state"},
	}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("location:", bucket.Location)
	fmt.Println("credentials:", bucket.Credentials)
	// Output:
	// location: db.invalid:5432/infra/state
	// credentials: the user deployer, with the password in the URL
}
