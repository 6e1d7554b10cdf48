// Package inspect answers the commands that only look at a store: a stack's status, its runs and what they changed, the list of
// stacks, and which stacks use which.
//
// It changes no stack. [Inspector.Reindex] alone writes, and only to the index of readers, which is made from what it reads. It must
// not know any provider, nor a running update.
package inspect

import "github.com/plunge-iac/plunge/internal/stacks"

// Inspector looks at a store for one command. It is safe for concurrent use.
type Inspector struct{ store *stacks.Store }

// New returns the inspector of a store.
func New(store *stacks.Store) *Inspector { return &Inspector{store} }
