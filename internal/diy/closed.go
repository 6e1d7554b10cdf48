package diy

import (
	"context"
	"strings"

	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// RefusingNewStacks returns the backend with the creation of an empty stack failing with the given error.
func (b Backend) RefusingNewStacks(refused error) Backend {
	b.store = closedToNewStacks{Store: b.store, records: b.Records(), refused: refused}
	return b
}

type closedToNewStacks struct {
	stores.Store
	records stores.Store
	refused error
}

// Create knows a new stack by its checkpoint coming before any record. An adoption and a rename write a record first.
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
