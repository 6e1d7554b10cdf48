package file_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/plunge-iac/plunge/stores/file"
)

// Each key is an ordinary file below the store's directory.
func ExampleOpen() {
	dir, err := os.MkdirTemp("", "store")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	store, err := file.Open(dir)
	if err != nil {
		log.Fatal(err)
	}
	if _, err := store.Create(context.Background(), "notes/greeting", []byte("hello")); err != nil {
		log.Fatal(err)
	}

	content, err := os.ReadFile(filepath.Join(dir, "notes", "greeting"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", content)
	// Output: hello
}
