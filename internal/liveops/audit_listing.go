package liveops

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/owners"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// sweep is the search, through one of the stack's providers, for objects that have the stack's markers.
type sweep struct {
	// stored is the provider's state. [audit.list] fills in the other fields.
	stored   *records.State
	provider *provider.Instance
	listing  provider.Listing
	unlisted []report.Unlisted
}

// list asks the cloud for the objects with the stack's markers that a sweep's provider can see. What it cannot list goes in
// s.unlisted, with the reason, so that the report says where an orphan could have been missed.
func (a *audit) list(ctx context.Context, s *sweep) {
	miss := func(why, permission string, types ...string) {
		s.unlisted = append(s.unlisted, report.Unlisted{Package: string(s.stored.Type.Name()), Types: types, Why: why, Permission: permission})
	}
	states := a.statesOf(s.stored)
	switch settings := a.stack.Store.Settings; {
	case markers.FamilyOf(s.stored.Type) == nil:
		if slices.ContainsFunc(states, (*records.State).Manages) {
			miss(owners.WhyNoFamily, "")
		}
		return
	case settings.NoListers:
		miss("PLUNGE_LISTERS is false", "")
		return
	case settings.NoMarkers:
		miss("PLUNGE_MARKERS is false", "")
		return
	}
	p, err := a.providers.of(s.stored)
	var catalog *markers.Catalog
	if err == nil {
		catalog, err = p.Catalog(ctx, append(states, s.stored)[0].Type, p.Client)
	}
	if err != nil {
		miss(unknown(report.Object{}, err).Detail, "")
		return
	}
	pkg, tokenOf := markers.FamilyOf(s.stored.Type).Package, map[string]tokens.Type{}
	// Some types are listed only on request, since each costs calls of its own. Ask for all of them, and not only for those
	// that the stack has records of: an orphan may be the stack's only object of its type.
	for token, described := range catalog.All() {
		tokenOf[described.Native] = token
		if kind := (listers.Type{Package: pkg, Native: described.Native}); described.WhyNot == "" && kind.IsListedApart() {
			p.NoteInterest(kind, nil)
		}
	}
	for _, state := range states {
		described, _ := catalog.Type(state.Type)
		// The inputs tell in which region, project or namespace to look. If they cannot be decrypted, they add none.
		inputs, _ := a.stack.Keys.Plain(state.Inputs)
		switch kind := (listers.Type{Package: pkg, Native: described.Native}); {
		case described.WhyNot != "" || a.stack.Owners().IsExemptedByUser(state.Type):
			miss("their objects carry no markers", "", string(state.Type))
		case !kind.IsListable():
			miss("plunge knows of no way to list them", "", string(state.Type))
			fallthrough
		default:
			p.NoteInterest(kind, inputs)
		}
	}
	s.provider, s.listing = p, p.List(ctx, a.stack.Name, p.Interests(), time.Time{})
	for _, gap := range s.listing.Gaps {
		var types []string
		for _, native := range gap.Types {
			types = append(types, cmp.Or(string(tokenOf[native]), native))
		}
		if gap.Partial {
			gap.Why = "listed only in the namespaces that the stack and its provider name: " + gap.Why
		}
		miss(gap.Why, gap.Permission, types...)
	}
}

// statesOf returns the states of the objects that a provider manages, and those in its pending operations.
func (a *audit) statesOf(stored *records.State) (states []*records.State) {
	for _, record := range a.stack.Ledger.ResourcesWithClaims() {
		states = append(states, record.States...)
		for _, operation := range record.Pending {
			states = append(states, operation.Resource)
		}
	}
	return slices.DeleteFunc(states, func(state *records.State) bool {
		return !state.Manages() || state.Provider != string(recorded.ReferenceTo(stored))
	})
}
