package run

import (
	"slices"

	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// This file refuses the steps of a provider whose calls do not pass through plunge as they should.

// isWrapped reports whether the engine's calls to a state's provider pass through the provider hooks. They do if the
// hooks saw the engine configure that provider during this run.
func (r *Run) isWrapped(state *records.State) bool {
	return r.update.Providers.Of(state).Serves(r.update.ID)
}

// checkWrapped refuses a step on a resource that plunge marks, if its provider was started without plunge.
func (r *Run) checkWrapped(operations []records.Operation) error {
	refused := refusal.New(refusal.UnwrappedProvider, "a provider was started without plunge, which can neither mark its objects nor vet its deletes")
	for _, operation := range operations {
		state := operation.Resource
		if err := r.checkEnvironment(state); err != nil {
			return err
		}
		if !r.update.Settings.NoMarkers && state.Manages() && markers.InFamily(state.Type) && !r.isWrapped(state) {
			refused.About(string(state.URN), "provider", state.Provider)
		}
	}
	if len(refused.Items) == 0 {
		return nil
	}
	return refused.WithFix("If its plugin was installed just now, run the command again. Otherwise install it as an executable plugin, " +
		"and take it out of PULUMI_DEBUG_PROVIDERS.\nTo run it without markers or vetting, set: PLUNGE_MARKERS=false")
}

// checkEnvironment refuses a provider whose envVarMappings, and so perhaps whose credentials, have not been applied.
// The engine applies them only to a process that it starts itself, and it is plunge that starts a provider with a path
// in Pulumi.yaml.
func (r *Run) checkEnvironment(state *records.State) error {
	urn, _ := state.ProviderURN()
	if !slices.ContainsFunc(r.journal.States(urn), provider.MapsEnvironment) {
		return nil
	}
	if p := r.update.Providers.Of(state); p != nil && p.Plugin.Attached() {
		return refusal.New(refusal.UnwrappedProvider, "plunge cannot apply envVarMappings to a provider that has a path in Pulumi.yaml").
			About(string(urn), "plugin", p.Plugin.Path()).
			WithFix("Install it with `plunge plugin install resource <name> <version> --file <path>`, and take its path out of Pulumi.yaml.")
	}
	return nil
}
