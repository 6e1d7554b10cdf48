package run

import (
	"context"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/guards"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/marking"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/records"
)

// This file applies the rules that `plunge protect` has stored with the stack. They are read only when the run is about to do
// something that a rule could forbid. So most runs make no request for them, and a rule also stops a run that began before it.

// protectionRead is the stack's rules as they were at one time.
type protectionRead struct {
	guards.Protected
	at time.Time
}

// readProtection returns the stack's rules, and refuses if they forbid this kind of run, or its settings. One read serves
// all the steps of a few seconds.
func (r *Run) readProtection(ctx context.Context) (guards.Protected, error) {
	u := r.update
	if !provider.IsFresh(r.protection.at) {
		at := time.Now()
		protected, _, err := u.Stack.Store.ReadProtection(ctx, u.Stack.Name)
		if err != nil {
			return protected, err
		}
		r.protection = protectionRead{protected, at}
	}
	protected := r.protection.Protected
	if err := protected.CheckDestroy(); err != nil && u.Command.IsDestroy() {
		return protected, err
	}
	return protected, protected.CheckVetting(u.Settings, marking.RecordOwnedIn(u.Command.Config))
}

// checkProtection refuses, before its program starts, a run that the stack's rules forbid whatever its steps are.
func (r *Run) checkProtection(ctx context.Context) (err error) {
	if u := r.update; u.Command.IsDestroy() || guards.WeakensVetting(u.Settings, marking.RecordOwnedIn(u.Command.Config)) {
		_, err = r.readProtection(ctx)
	}
	return err
}

// checkAliases refuses the states whose aliases would take a resource out of the stack's rules.
func (r *Run) checkAliases(ctx context.Context, states ...*records.State) error {
	for _, state := range states {
		for _, alias := range state.Aliases {
			if old := r.update.Start.Current(alias); old == nil || alias == state.URN || !recorded.HasObject(old) {
				continue
			}
			protected, err := r.readProtection(ctx)
			if err == nil {
				err = protected.CheckAlias(alias, state.URN)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// checkUnannouncedAlias is [Run.checkAliases] for the result of a resource that only gets a new URN. No provider is called for
// such a step, so nothing announces it, and nothing is lost if its result is not stored.
func (r *Run) checkUnannouncedAlias(ctx context.Context, entry *journal.Entry) error {
	state := entry.State
	if entry.Kind != apitype.JournalEntryKindSuccess || state == nil || len(state.Aliases) == 0 || r.update.Table.Row(state.URN).IsStepped {
		return nil
	}
	return r.checkAliases(ctx, state)
}

// notePreviewedAlias keeps, for [Run.checkAliases], the old and the new URN of a resource that a preview's event renames.
func (r *Run) notePreviewedAlias(event apitype.EngineEvent) {
	if !r.update.Command.IsPreview || event.ResourcePreEvent == nil {
		return
	}
	if step := event.ResourcePreEvent.Metadata; step.Old != nil && step.New != nil && step.Old.URN != step.URN {
		renamed := apitype.ResourceV3{URN: resource.URN(step.URN), Aliases: []resource.URN{resource.URN(step.Old.URN)}}
		r.previewedAliases = append(r.previewedAliases, &records.State{ResourceV3: renamed})
	}
}
