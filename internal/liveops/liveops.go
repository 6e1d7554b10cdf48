// Package liveops carries out `plunge audit`, `plunge claim` and `plunge release`. These commands read and retag a stack's live objects,
// through providers that plunge starts from their stored states.
//
// There is no engine and no program, so the package must not know the journal or the steps of an update.
package liveops

import (
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/stacks"
)

// Commands carries out the commands of one session. It is safe for concurrent use.
type Commands struct {
	store     *stacks.Store
	providers *provider.Set
	// plugins is nil for a job that cannot start providers by itself.
	plugins provider.Finder
}

// New returns the commands for a store.
func New(store *stacks.Store, providers *provider.Set, plugins provider.Finder) *Commands {
	return &Commands{store: store, providers: providers, plugins: plugins}
}
