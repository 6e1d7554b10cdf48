package stackops

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// Export returns a stack's state.
func (c *Commands) Export(ctx context.Context, name records.Stack) (*records.Snapshot, error) {
	stack, err := c.store.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	exported := exportedStack{stack: stack}
	snapshot, err := stack.Snapshot()
	if c.store.Settings.Repairing && refusal.Is(err, refusal.MissingReference) {
		c.store.Report.Warn("%v", err)
		if c.store.Settings.HidesLostParents {
			exported.lostParents = hideLostParents(snapshot)
		}
	} else if err != nil {
		return nil, err
	}
	c.exported.Set(name, exported)
	switch {
	case stack.Keys.Provider != nil:
		return snapshot, c.store.Job.StackOpened(ctx, name, *stack.Keys.Provider)
	case stack.KeptByStock():
		return snapshot, nil
	}
	// With no secrets provider in the state, the CLI would take plunge for Pulumi Cloud's.
	secrets, err := c.store.Job.NewSecrets(ctx, name)
	stack.Keys.Provider, snapshot.Secrets = &secrets, &secrets
	return snapshot, err
}

// hideLostParents takes each missing parent out of a snapshot, since some of the CLI's commands panic on one. It returns them by
// child, so that an import can put them back.
func hideLostParents(snapshot *records.Snapshot) map[resource.URN]resource.URN {
	present, lost := journal.ByURN(snapshot), map[resource.URN]resource.URN{}
	for i, state := range snapshot.Resources {
		if state.Parent != "" && len(present[state.Parent].States) == 0 {
			hidden := *state
			lost[state.URN], hidden.Parent = state.Parent, ""
			snapshot.Resources[i] = &hidden
		}
	}
	return lost
}
