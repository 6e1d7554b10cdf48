package stores_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/plunge-iac/plunge/stores"
	"github.com/plunge-iac/plunge/stores/file"
)

// Of two writers who have read the same version, only the first succeeds.
func Example() {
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
	seen, err := store.Create(ctx, "owner", []byte("nobody"))
	if err != nil {
		log.Fatal(err)
	}
	for _, writer := range []string{"Ana", "Ben"} {
		if _, err := store.Update(ctx, "owner", []byte(writer), seen); errors.Is(err, stores.ErrConflict) {
			fmt.Println(writer, "has to read the key again")
		} else if err != nil {
			log.Fatal(err)
		}
	}
	object, err := store.Get(ctx, "owner")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("the owner is %s\n", object.Body)
	// Output:
	// Ben has to read the key again
	// the owner is Ana
}
