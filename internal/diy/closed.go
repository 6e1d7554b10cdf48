package diy

import (
	"context"
	"strings"

	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// RefusingNewStacks returns a backend on which creating an empty stack fails with the given error. It is for a user
// who is logged in to another backend, where their stacks may be. Renaming a stack still works, and so does adopting
// one, which turns a state of stock Pulumi's into records.
func (b Backend) RefusingNewStacks(refused error) Backend {
	b.store = closedToNewStacks{Store: b.store, records: b.Records(), refused: refused}
	return b
}

type closedToNewStacks struct {
	stores.Store
	records stores.Store
	refused error
}

// Create refuses the checkpoint of a stack that has no records, which is how a new stack begins. An adoption and a
// rename write a record first.
func (c closedToNewStacks) Create(ctx context.Context, key string, body []byte) (stores.Version, error) {
	if project, name, ok := strings.Cut(checkpointName(key), "/"); ok && strings.HasPrefix(key, stacksPrefix) {
		existing, err := c.records.List(ctx, records.Stack{Project: project, Name: name}.Prefix())
		if err != nil {
			return "", err
		}
		if len(existing) == 0 {
			return "", c.refused
		}
	}
	return c.Store.Create(ctx, key, body)
}
