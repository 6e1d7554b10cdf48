// Package stackops carries out the commands that need only the store: it creates, lists, exports, imports, renames and removes
// stacks, moves them between stock Pulumi and plunge, holds them, reports their status, and repairs their records.
//
// It must not know any provider, and so never reads or changes an object in a cloud. Nor does it know the steps of an update.
package stackops

import (
	"context"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// Commands carries out the commands of one CLI process. It is safe for concurrent use.
type Commands struct {
	store *stacks.Store
	// exported has each stack as the process last read it. The CLI's `state` commands export a stack, edit the state and import it
	// again. The import is compared with what was exported, so that it writes only what the command has changed.
	exported parallel.Map[records.Stack, exportedStack]
}

type exportedStack struct {
	stack *stacks.Stack
	// lostParents holds, by child, the missing parents that the CLI has not been shown.
	lostParents map[resource.URN]resource.URN
}

// New returns the commands for a store.
func New(store *stacks.Store) *Commands { return &Commands{store: store} }

// CreateStack makes an empty stack. If secrets is nil, it gets the default provider, a passphrase.
func (c *Commands) CreateStack(ctx context.Context, name records.Stack, secrets *apitype.SecretsProvidersV1) error {
	exists := fmt.Errorf("stack %s %w", name, stacks.ErrExists)
	if _, err := c.store.ReadHeader(ctx, name); err == nil {
		return exists
	} else if !errors.Is(err, stacks.ErrNotFound) {
		return err
	}
	if secrets == nil {
		made, err := c.store.Job.NewSecrets(ctx, name)
		if err != nil {
			return err
		}
		secrets = &made
	}
	if !secrecy.HasKey(secrets) {
		return secrecy.RefuseServiceKey()
	}
	// The checkpoint goes first: of two that create the stack, it picks the one whose secrets stand.
	err := c.store.Backend.Publish(ctx, name, nil, &records.Snapshot{Manifest: c.store.Manifest(), Secrets: secrets})
	if errors.Is(err, stores.ErrConflict) {
		return exists
	}
	if err != nil {
		return err
	}
	stack, err := c.store.Open(ctx, name)
	if err != nil {
		return err
	}
	return stack.PrepareToChange(ctx)
}

// RemoveStack removes a stack's records and its DIY files. It calls no provider.
func (c *Commands) RemoveStack(ctx context.Context, name records.Stack, force bool) error {
	stack, err := c.store.OpenWithoutKey(ctx, name)
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	defer stack.Ledger.Release(ctx)
	stack.Ledger.RespectHold()
	if err := stack.TakeExclusive(ctx); err != nil {
		return err
	}
	if !force && stack.HasStates() {
		return stacks.ErrHasResources
	}
	if err := stack.CheckRecordsAreHere(ctx); !force && err != nil {
		return err
	}
	if err := checkNoOpenCreates(stack, "stack rm", func(records.Operation) bool { return true }); !force && err != nil {
		return err
	}
	for _, operation := range stack.Ledger.OpenCreates() {
		c.store.Report.Warn("the create of %s was interrupted, and may have made an object. Look for one: the removed stack no longer tells of it.", operation.Resource.URN)
	}
	return stack.Remove(ctx)
}

// AwaitEnd returns when another run has ended, or has died and lost its claims.
func (c *Commands) AwaitEnd(ctx context.Context, blocker refusal.Blocker) error {
	return lease.AwaitEnd(ctx, c.store.Backend.Records(), blocker)
}

// LastConfig returns the configuration of a stack's last update.
func (c *Commands) LastConfig(ctx context.Context, name records.Stack) (map[string]apitype.ConfigValue, error) {
	record, err := c.store.ReadRecord(ctx, name, records.KindConfig, "")
	if err != nil {
		return nil, err
	}
	if record == nil {
		return nil, fmt.Errorf("an update of stack %s: %w", name, stacks.ErrNotFound)
	}
	return record.Config, nil
}
