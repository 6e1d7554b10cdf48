package settings

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path/filepath"

	"github.com/plunge-iac/plunge/internal/storeurl"
)

// Home is the absolute path of plunge's own folder. Its methods name all that is kept there.
type Home string

func (v variables) home() (Home, error) {
	if dir := v.env.Get(HomeVariable); dir != "" {
		dir, err := filepath.Abs(dir)
		return Home(dir), err
	}
	users := v.env.Get("HOME")
	if users == "" {
		return "", fmt.Errorf("$HOME is not defined; set %s", HomeVariable)
	}
	dir, err := filepath.Abs(filepath.Join(users, ".plunge"))
	return Home(dir), err
}

// LoginFile holds the URL that `plunge login` was given.
func (h Home) LoginFile() string { return filepath.Join(string(h), "login") }

// DefaultStore is the folder of the store that is used when none is named.
func (h Home) DefaultStore() string { return filepath.Join(string(h), "store") }

// Selections is the folder that remembers which stacks are selected in one store.
func (h Home) Selections(store storeurl.URL) string {
	sum := sha256.Sum256([]byte(store.Place()))
	return filepath.Join(string(h), "workspaces", hex.EncodeToString(sum[:8]))
}

// Stubs holds a folder with a `pulumi` stub for each plunge binary that the user has run.
func (h Home) Stubs() string { return filepath.Join(string(h), "stubs") }

// Histories holds the last updates of the jobs that outlast any one plunge process.
func (h Home) Histories() string { return filepath.Join(string(h), "jobs") }

// Unstored holds the results that runs could not write to their store.
func (h Home) Unstored() string { return filepath.Join(string(h), "unstored") }
