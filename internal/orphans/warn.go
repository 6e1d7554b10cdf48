package orphans

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/released"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/records"
)

// Warn names, at the end of an update or its preview, the objects that have the stack's markers and no record. toCreate holds the
// resources that a preview would create, and so may bind. It reads the stack's ledger, so it is only for the goroutine that owns that.
func Warn(ctx context.Context, u *steps.Update, toCreate map[resource.URN]bool) {
	// This ends the provider processes that are started for the reads.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	listed, now := listAll(ctx, u), u.Stack.Index()
	candidates := Unexplained(Unexplained(listed, u.Start, toCreate), now, toCreate)
	u.Log.Debug("looked for orphans", "listed", len(listed), "unexplained", len(candidates))
	if len(candidates) == 0 {
		return
	}
	// Another run may have recorded them since this one read the stack.
	if fresh, err := u.Stack.Store.Open(ctx, u.Stack.Name); err == nil {
		now = fresh.Index()
	}
	connections := map[*provider.Instance]provider.Connect{}
	for _, c := range candidates {
		if connections[c.Provider] == nil {
			connections[c.Provider] = c.Provider.Another(ctx)
		}
	}
	parallel.Each(provider.ParallelReads, Unexplained(candidates, now, toCreate), func(c Candidate) { warnIfOrphan(ctx, u, c, now, connections[c.Provider]) })
}

// listAll lists the stack's objects for each provider that has marked something in this update.
func listAll(ctx context.Context, u *steps.Update) (candidates []Candidate) {
	instances := slices.DeleteFunc(u.Providers.All(), func(p *provider.Instance) bool { return !p.Serves(u.ID) || len(p.Interests().Types) == 0 })
	listings := make([]provider.Listing, len(instances))
	var group sync.WaitGroup
	for i, p := range instances {
		group.Go(func() { listings[i] = p.List(ctx, u.Stack.Name, p.Interests(), time.Time{}) })
	}
	group.Wait()
	rules, seen := u.Stack.Owners(), map[string]bool{}
	for i, listing := range listings {
		for _, object := range listing.Objects {
			if !seen[object.Ref] && !rules.InOtherStore(object.Markers) {
				seen[object.Ref], candidates = true, append(candidates, Candidate{object, instances[i], listing.Scope})
			}
		}
	}
	return candidates
}

func warnIfOrphan(ctx context.Context, u *steps.Update, c Candidate, now recorded.Index, connect provider.Connect) {
	for guess, err := range c.Guesses(ctx, u.Stack.Name, now.NamedBy(c.Markers), connect) {
		if err != nil || guess.Described.WhyNot != "" {
			continue
		}
		urn := guess.URN
		isReleased := func(id string) bool {
			// If the store cannot tell, a warning does no harm.
			note, _ := released.Find(ctx, u.Stack, urn.Type(), id)
			return note != nil
		}
		for _, id := range guess.IDs {
			if slices.ContainsFunc(now.Objects[urn.Type()], func(state *records.State) bool { return recorded.SameID(urn, string(state.ID), id) }) || isReleased(id) {
				return
			}
			live, err := provider.Read(ctx, connect, urn, id, nil, nil)
			if err != nil {
				continue
			}
			seen := provider.Observe(urn, live)
			if seen.Gone || !u.Stack.Owners().IsOurs(seen.Markers) {
				continue
			}
			if now.StateOfObject(urn.Type(), live.Id, live.Properties) == nil && !isReleased(live.Id) {
				u.Report.Warn("%s %s has this stack's markers (%s), and no record. plunge leaves it as it is.\n  to import: %s\n  to free:   %s",
					urn.Type(), live.Id, seen.Markers, u.Advice().Import(urn, live.Id), u.Advice().Free(urn, live.Id, nil, u.ProviderIfAmbiguous(c.Provider)))
			}
			return
		}
	}
}
