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

// Selections is the folder that remembers what `pulumi stack select` has selected in one store.
func (h Home) Selections(store storeurl.URL) string {
	sum := sha256.Sum256([]byte(store.Place()))
	return filepath.Join(string(h), "workspaces", hex.EncodeToString(sum[:8]))
}

// SelectionsAcrossStores is [Home.Selections] for the projects that name their stacks' stores, in which the selection decides the store.
func (h Home) SelectionsAcrossStores() string {
	return filepath.Join(string(h), "workspaces", "across-stores")
}

// Stubs holds a folder with a `pulumi` stub for each plunge binary that the user has run.
func (h Home) Stubs() string { return filepath.Join(string(h), "stubs") }

// Histories holds the [Inherited.History] folders that have to outlast any one plunge process, such as that of a shell
// which `plunge shellenv` has set up.
func (h Home) Histories() string { return filepath.Join(string(h), "jobs") }

// Unstored holds the results of resource operations that a run could not write to its store. A later command recovers
// them.
func (h Home) Unstored() string { return filepath.Join(string(h), "unstored") }
