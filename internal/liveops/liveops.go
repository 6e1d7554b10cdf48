// Package liveops carries out the commands that call providers without running the program: `plunge audit`, `plunge claim`,
// `plunge release` and `plunge move`.
//
// plunge stores a stack's state as one record for each resource. An object is the thing in the cloud that a resource stands
// for, and its markers are the tags or labels in which plunge has written the stack, the URN and the store that own it. An
// audit compares the records with the objects, and changes nothing. `plunge claim` writes the markers on objects, and
// `plunge release` takes them off. The two share most of their code, and either is called a retag.
//
// No engine runs for these commands, so the package starts each provider itself, with the configuration in its stored state.
// It must not know the engine's journal or the steps of an update.
package liveops

import (
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/stacks"
)

// Commands carries out audits and retags for the stacks of one store. It is safe for concurrent use.
type Commands struct {
	store     *stacks.Store
	providers *provider.Set
	// plugins finds the installed provider plugins. If it is nil, every attempt to start a provider fails.
	plugins provider.Finder
}

// New returns the commands for a store.
func New(store *stacks.Store, providers *provider.Set, plugins provider.Finder) *Commands {
	return &Commands{store: store, providers: providers, plugins: plugins}
}
