package storetest_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/plunge-iac/plunge/stores"
	"github.com/plunge-iac/plunge/stores/file"
	"github.com/plunge-iac/plunge/stores/storetest"
)

// A new store's package needs one test to check the whole contract.
func ExampleRun() {
	// In the store's own tests, this is func TestContract(t *testing.T).
	_ = func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) stores.Store {
			store, err := file.Open(t.TempDir())
			if err != nil {
				t.Fatal(err)
			}
			return store
		})
	}
}

// A store that enforces its conditions loses none of the increments of writers who race.
func ExampleIncrement() {
	dir, err := os.MkdirTemp("", "store")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	store, err := file.Open(dir)
	if err != nil {
		log.Fatal(err)
	}

	ctx := context.Background()
	if _, err := store.Create(ctx, "counter", []byte("0")); err != nil {
		log.Fatal(err)
	}
	var writers errgroup.Group
	for range 3 {
		writers.Go(func() error { return storetest.Increment(ctx, store, "counter", 5) })
	}
	if err := writers.Wait(); err != nil {
		log.Fatal(err)
	}

	counter, err := store.Get(ctx, "counter")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", counter.Body)
	// Output: 15
}
