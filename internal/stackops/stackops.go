// Package stackops carries out the commands that need only the state store. It creates, exports, imports, renames and
// removes stacks, moves them between stock Pulumi and plunge, moves resources between them, protects them, puts them on hold,
// restores them, changes their keys, and repairs their records. Package inspect has those that only look.
//
// It must not know any provider, and so never reads or changes an object in a cloud. Nor must it know a running update.
// [Commands.Recover] does deal with steps, but reads them from a file that a failed run has left.
//
// # How a command changes a stack
//
// Most commands open the stack, check what they can, and take the stack for themselves, which refuses while another run
// is changing it. Taking it reads the records again, so some checks are made twice. They then stage their changes in
// the stack's ledger, commit it, and release it. The store has no transaction over several files, so the writes are
// ordered such that an interrupted command can be run again.
//
// # Terms
//
//   - Stock Pulumi is `pulumi` run without plunge. It keeps a stack's whole state in one file, the checkpoint.
//   - Records are the small files in which plunge keeps that state instead: one for each resource, and a few for the
//     whole stack, such as the `secrets` record with its secrets provider. plunge also writes a checkpoint, with only
//     the root resource and its outputs, and leaves a standing lock that keeps stock Pulumi off the stack.
//   - A move, or handover, is an adoption (from stock Pulumi's state to records), an ejection (back again) or a rename
//     of a whole stack. While it lasts, a `handover` record keeps runs off the stack.
//   - A run is one command's turn at changing a stack. It has a lease, which it renews to show that it is alive, and
//     puts its claim in each record that it writes.
//   - An object is the thing in a cloud that a resource stands for. Its markers are the tags or labels that plunge puts
//     on it, to say which store, stack and resource own it.
//   - A state is whole if every resource that it refers to is in it.
package stackops

import (
	"context"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/guards"
	"github.com/plunge-iac/plunge/internal/inspect"
	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// Commands carries out the requests of one plunge command, and so of at most one `pulumi` process. Some come from that
// process, to which plunge is the state backend, and the others from plunge itself. It is safe for concurrent use.
type Commands struct {
	// Inspector has the commands that change nothing.
	*inspect.Inspector
	store *stacks.Store
	// exported has each stack as [Commands.Export] last read it. The `pulumi state` commands export a stack, edit the
	// state and import it again. The import is compared with what was exported, so that it writes only what the command
	// has changed.
	exported parallel.Map[records.Stack, exportedStack]
}

// exportedStack is what an export leaves for the import that may follow it.
type exportedStack struct {
	stack *stacks.Stack
	// lostParents has the parents that [hideLostParents] took out of the export, by the child's URN.
	lostParents map[resource.URN]resource.URN
}

// New returns the commands for a store.
func New(store *stacks.Store) *Commands {
	return &Commands{Inspector: inspect.New(store), store: store}
}

// CreateStack makes an empty stack, or fails with [stacks.ErrExists]. If secrets is nil, the stack gets the secrets
// provider in its configuration file, or else a new passphrase provider.
func (c *Commands) CreateStack(ctx context.Context, name records.Stack, secrets *apitype.SecretsProvidersV1) (err error) {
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
		return secrecy.RefusePulumiCloudSecrets()
	}
	// The checkpoint is written first, and only if there is none. If two commands create the stack at once, only one gets
	// past this write, so the checkpoint and the secrets record get the same key.
	err = c.store.Backend.Publish(ctx, name, nil, &records.Snapshot{Manifest: c.store.Manifest(), Secrets: secrets})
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
	defer stack.Change(ctx, inspect.KindInit)(&err)
	return stack.PrepareToChange(ctx)
}

// RemoveStack removes a stack's records, checkpoint, tags and standing lock, and deletes no object. Unless force is
// set, it refuses a stack that has resources or an interrupted create, or whose records seem to be in another
// Kubernetes cluster. It refuses a stack that is on hold even with force.
func (c *Commands) RemoveStack(ctx context.Context, name records.Stack, force bool) (err error) {
	stack, err := c.store.OpenWithoutKey(ctx, name)
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	defer stack.Change(ctx, kindRemove)(&err)
	stack.Ledger.RespectHold()
	if err := stack.TakeExclusive(ctx); err != nil {
		return err
	}
	if err := stack.CheckProtection(ctx, func(p guards.Protected) error { return p.CheckRemoval(stack.StoredStates()) }); err != nil {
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
		c.store.Report.Warn("the create of %s was interrupted, and may have made an object. Look for one in the cloud, and delete it if it is there, since no stack has a record of it.", operation.Resource.URN)
	}
	// Tags that cannot be read are no reason to keep the stack.
	stack.Entry.Description.Tags, _ = c.store.Backend.Tags(ctx, name)
	return stack.Remove(ctx)
}

// AwaitEnd waits until the run that has blocked this command has ended, or has died and lost its claims.
func (c *Commands) AwaitEnd(ctx context.Context, blocker refusal.Blocker) error {
	return lease.AwaitEnd(ctx, c.store.Backend.Records(), blocker)
}
