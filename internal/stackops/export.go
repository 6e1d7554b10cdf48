package stackops

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// Export returns a stack's state, and remembers the stack for a [Commands.ImportCommand] that may follow. It refuses a state
// that is not whole, except to `stack export` and the `state` commands, which get a warning since they are the way to
// repair it.
func (c *Commands) Export(ctx context.Context, name records.Stack) (*records.Snapshot, error) {
	stack, err := c.store.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	exported := exportedStack{stack: stack}
	snapshot, err := stack.Snapshot()
	if c.store.Settings.AllowsMissingReferences && refusal.Is(err, refusal.MissingReference) {
		c.store.Report.Warn("%v", err)
		if c.store.Settings.HidesLostParents {
			exported.lostParents = hideLostParents(snapshot)
		}
	} else if err != nil {
		return nil, err
	}
	c.exported.Set(name, exported)
	switch {
	case stack.Keys.SecretsProvider != nil:
		return snapshot, c.store.Job.StackOpened(ctx, name, *stack.Keys.SecretsProvider)
	case stack.KeptByStock():
		return snapshot, nil
	}
	// The CLI talks to plunge as it does to Pulumi Cloud. Given a state with no secrets provider, it would ask plunge to
	// encrypt secrets as Pulumi Cloud does. So the state gets the provider in the configuration file, or a new one.
	secrets, err := c.store.Job.NewSecrets(ctx, name)
	stack.Keys.SecretsProvider, snapshot.Secrets = &secrets, &secrets
	return snapshot, err
}

// hideLostParents clears the parent of each resource whose parent is not in the snapshot, since some `pulumi state`
// commands panic on such a resource. It returns those parents by the child's URN, so that the import can put them back.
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
