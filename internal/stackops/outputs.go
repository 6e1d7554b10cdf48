package stackops

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// Outputs returns a stack's outputs, for `stack output` or a StackReference.
func (c *Commands) Outputs(ctx context.Context, name records.Stack) (apitype.StackOutputsResponse, error) {
	snapshot, err := c.store.ReadOutputs(ctx, name)
	if snapshot != nil {
		err = c.store.Job.StackOpened(ctx, name, *snapshot.Secrets)
	} else if err == nil {
		snapshot, err = c.Export(ctx, name)
	}
	if err != nil {
		return apitype.StackOutputsResponse{}, err
	}
	return outputsOf(snapshot), nil
}

// OnlyOutputs is [Commands.Outputs] for a command that may read nothing else of the stack.
func (c *Commands) OnlyOutputs(ctx context.Context, name records.Stack) (apitype.StackOutputsResponse, error) {
	snapshot, err := c.store.ReadOnlyOutputs(ctx, name)
	if err != nil {
		return apitype.StackOutputsResponse{}, err
	}
	if snapshot.Secrets != nil {
		err = c.store.Job.StackOpened(ctx, name, *snapshot.Secrets)
	}
	return outputsOf(snapshot), err
}

func outputsOf(snapshot *records.Snapshot) apitype.StackOutputsResponse {
	// This is how Pulumi itself finds the root resource.
	for _, state := range snapshot.Resources {
		if state.Type == resource.RootStackType && state.Parent == "" {
			response := apitype.StackOutputsResponse{Outputs: state.Outputs}
			// The CLI gets the key of any secrets provider that it is sent, which takes a fifth of a second for a passphrase.
			if records.HasSecret(state.Outputs) {
				response.SecretsProviders = snapshot.Secrets
			}
			return response
		}
	}
	return apitype.StackOutputsResponse{}
}
