package protocol

import (
	"path"

	"github.com/plunge-iac/plunge/records"
)

// StackStores says where the command's project keeps its stacks, and those that it reads. The first entry that matches a stack
// decides. A stack that none matches is in the command's own store.
type StackStores []StackStore

// StackStore is one entry of a project's plunge.yaml.
type StackStore struct {
	// Stacks is a glob over <project>/<stack>.
	Stacks string `json:"stacks"`
	// Elsewhere is the URL of their store. It is empty if that is the command's own.
	Elsewhere string `json:"elsewhere,omitempty"`
	// IsUnlisted is set for the stacks that the file does not list, if no later command would look for them in this one's store.
	IsUnlisted bool `json:"isUnlisted,omitempty"`
}

// Of returns the entry that decides for a stack, or the zero value.
func (s StackStores) Of(stack records.Stack) StackStore {
	for _, store := range s {
		if matches, _ := path.Match(store.Stacks, stack.String()); matches {
			return store
		}
	}
	return StackStore{}
}

// Elsewhere returns the URL of a stack's store, or "" if the stack is in the command's own.
func (s StackStores) Elsewhere(stack records.Stack) string { return s.Of(stack).Elsewhere }
