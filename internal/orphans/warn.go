package orphans

import (
	"context"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/released"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/records"
)

// Warn gives the user a warning for each orphan that the run's creates have come across in their listings, with the commands that
// import it or take its markers off. It lists nothing itself, since that would slow every run: `plunge audit` does.
//
// It is called at the end of an update or a preview. It never fails the run: an object that cannot be read is passed over.
//
// toCreate has the resources that a preview would create. The update will record an object that has the markers of one of those instead
// of creating another, so that object is no orphan.
//
// Warn reads u.Stack.Ledger, which is not safe for concurrent use, so only the goroutine that uses the ledger may call it.
func Warn(ctx context.Context, u *steps.Update, toCreate map[resource.URN]bool) {
	// This ends the provider processes that are started for the reads.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	found := listed(u)
	if len(found) == 0 {
		return
	}
	now := u.Stack.Index()
	// The listing may be from before the update's deletes, so the records that the update began with account for objects too.
	candidates := Unexplained(Unexplained(found, u.Start, toCreate), now, toCreate)
	u.Log.Debug("looked for orphans", "listed", len(found), "unexplained", len(candidates))
	if len(candidates) == 0 {
		return
	}
	// Another run may have recorded them since this one read the stack. If it cannot be read again, this run's records have to do.
	if fresh, err := u.Stack.Store.Open(ctx, u.Stack.Name); err == nil {
		now, toCreate = fresh.Index(), withOthersCreates(ctx, fresh, toCreate)
	}
	// The engine may have closed its providers by now, so each gets a new process, which starts only if a call needs it.
	connections := map[*provider.Instance]provider.Connect{}
	for _, c := range candidates {
		if connections[c.Provider] == nil {
			connections[c.Provider] = c.Provider.SecondProcess(ctx)
		}
	}
	parallel.Each(provider.ParallelReads, Unexplained(candidates, now, toCreate), func(c Candidate) { warnIfOrphan(ctx, u, c, now, connections[c.Provider]) })
}

// withOthersCreates adds to toCreate the resources that other live runs are creating. Their objects have no record yet, and are no orphans.
func withOthersCreates(ctx context.Context, stack *stacks.Stack, toCreate map[resource.URN]bool) map[resource.URN]bool {
	// If the leases cannot be read, the worst that can follow is a needless warning.
	running, _ := lease.RunIDs(ctx, stack.Store.Backend.Records(), stack.Name)
	all := map[resource.URN]bool{}
	maps.Copy(all, toCreate)
	for _, record := range stack.Ledger.ResourcesWithClaims() {
		if slices.ContainsFunc(record.Pending, func(o records.Operation) bool { return recorded.IsCreate(o) && slices.Contains(running, o.Run) }) {
			all[record.URN] = true
		}
	}
	return all
}

// listed returns the objects with the stack's marker that the update's providers have listed for their creates. An object that
// several providers list is returned once, with the first of them. One that belongs to a stack of the same name in another store is
// left out.
func listed(u *steps.Update) (candidates []Candidate) {
	rules, seen := u.Stack.Owners(), map[string]bool{}
	for _, p := range u.Providers.All() {
		if !p.Serves(u.ID) {
			continue
		}
		listing := p.LastListing()
		for _, object := range listing.Objects {
			if !seen[object.Ref] && !rules.InOtherStore(object.Markers) {
				seen[object.Ref], candidates = true, append(candidates, Candidate{object, p, listing.Scope})
			}
		}
	}
	return candidates
}

// warnIfOrphan tries each type and ID that a candidate may have, until a read finds an object with the stack's markers. It warns of that
// object unless a record in now holds it, or the stack has released it, that is, left it in the cloud on purpose or moved it to another stack.
func warnIfOrphan(ctx context.Context, u *steps.Update, c Candidate, now recorded.Index, connect provider.Connect) {
	for guess, err := range c.Guesses(ctx, u.Stack.Name, now.NamedBy(c.Markers), connect) {
		// WhyNot is set for a type that plunge does not mark. Any markers on such an object do not show who owns it.
		if err != nil || guess.Described.WhyNot != "" {
			continue
		}
		urn := guess.URN
		isReleased := func(id string) bool {
			// If the store cannot be read, the object counts as not released. The worst that can follow is a needless warning.
			note, _ := released.Find(ctx, u.Stack, urn.Type(), id)
			return note != nil
		}
		if slices.ContainsFunc(guess.IDs, func(id string) bool { return len(now.WithID(urn.Type(), id)) > 0 || isReleased(id) }) {
			return
		}
		live, _ := c.Read(ctx, guess, connect)
		if live == nil {
			continue
		}
		// The provider may answer with another ID than it was asked for, and its answer is the one that the store would have.
		if tags := provider.Observe(urn, live).Markers; u.Stack.Owners().IsOurs(tags) && now.StateOfObject(urn.Type(), live.Id, live.Properties) == nil && !isReleased(live.Id) {
			u.Report.Warn("%s %s has this stack's markers (%s), and no record. plunge leaves it as it is.\n  to import: %s\n  to unmark: %s",
				urn.Type(), live.Id, tags, u.Advice().ImportCommand(urn, live.Id), u.Advice().ReleaseCommand(urn, live.Id, nil, u.ProviderIfAmbiguous(c.Provider)))
		}
		return
	}
}
