package run

import (
	"fmt"
	"maps"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/backend/diy"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// This file makes the refresh that plunge turns on as safe as no refresh. The engine runs it before
// the program, with each provider's configuration as the state has it.

// suspiciouslyMany objects gone, and none found, is more often a wrong account than an emptied one.
const suspiciouslyMany = 3

// refreshTally counts what one provider's reads came to.
type refreshTally struct {
	found, gone int
	// failure is the first call that failed, which the engine was not told of.
	failure error
}

// inDefaultRefresh calls note with p's tally, if the update is in a refresh that plunge turned on.
func (u *Update) inDefaultRefresh(p *Provider, note func(*refreshTally)) bool {
	o := &u.seen
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.refreshOver || !u.session.settings.DefaultRefresh {
		return false
	}
	if o.refreshed == nil {
		o.refreshed = map[*Provider]*refreshTally{}
	}
	if o.refreshed[p] == nil {
		o.refreshed[p] = &refreshTally{}
	}
	note(o.refreshed[p])
	return true
}

// excuse keeps a failure of the default refresh from the engine, and reports whether it did.
//
// The stored configuration may hold a token that has been revoked. If the program has a new one, the
// engine starts another provider, and the failure is moot. If it goes on with this one, the failure
// is its next answer: see [Provider.Admit].
func (u *Update) excuse(p *Provider, failure error) bool {
	return u.inDefaultRefresh(p, func(tally *refreshTally) {
		if tally.failure == nil {
			tally.failure = failure
		}
	})
}

// excused returns the failure that p has had excused, and whether the refresh is over.
func (o *observations) excused(p *Provider) (over bool, failure error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if tally := o.refreshed[p]; tally != nil {
		failure = tally.failure
	}
	return o.refreshOver, failure
}

func (o *observations) leaveRefresh() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.refreshOver = true
}

// refreshInDoubt reports whether the default refresh may yet turn out to be in the wrong account.
// Nothing is stored meanwhile; a refresh that is lost can be made again.
func (o *observations) refreshInDoubt() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, tally := range o.refreshed {
		if !o.refreshOver && tally.gone > 0 && tally.found == 0 {
			return true
		}
	}
	return false
}

// endRefresh refuses a default refresh that found none of a provider's objects.
func (u *Update) endRefresh() error {
	u.seen.leaveRefresh()
	u.seen.mu.Lock()
	defer u.seen.mu.Unlock()
	refused := refusal.New(refusal.EmptyRefresh, "the refresh found none of a provider's objects; its credentials or region may be wrong")
	for p, tally := range u.seen.refreshed {
		// Count those that it did not get to as well, unless it was not meant to.
		suspect := tally.gone
		if !u.targeted() && tally.gone > 0 {
			suspect = u.countObjectsOf(p)
		}
		if tally.found == 0 && suspect >= suspiciouslyMany {
			refused.About(string(p.identity().urn), "gone", fmt.Sprintf("%d objects", tally.gone))
		}
	}
	if len(refused.Items) == 0 {
		return nil
	}
	return refused.WithFix("No record was dropped. If the objects really are gone, run: %s",
		refusal.Command("plunge", "refresh", "--stack", diy.QualifiedName(u.name)))
}

func (u *Update) countObjectsOf(p *Provider) (count int) {
	for _, state := range u.base.Resources {
		if _, id := state.ProviderURN(); state.Custom && id == p.identity().id {
			count++
		}
	}
	return count
}

func (u *Update) warnUnrefreshed() {
	u.seen.mu.Lock()
	defer u.seen.mu.Unlock()
	for p, tally := range u.seen.refreshed {
		if tally.failure != nil {
			cause, _, _ := strings.Cut(describe(tally.failure), "\n")
			u.session.warn("some resources of %s were not refreshed, since its stored configuration failed: %s", p.identity().urn, cause)
		}
	}
}

// holdRefreshedInputs takes out of changed, until the update completes, each record in which a refresh
// has only respelt the inputs. Providers do that on every read, and the resource's own step then puts
// the program's spelling back: two writes for each resource in a run that changes nothing.
func (u *Update) holdRefreshedInputs(changed map[resource.URN]journal.Resource) {
	for urn, now := range changed {
		delete(u.held, urn)
		stored := u.ledger.Stored(u.resourceKey(urn))
		if u.completed || !u.onlyRefreshed[urn] || stored == nil || len(stored.States) != 1 || len(now.States) != 1 {
			continue
		}
		respelt, probe := *now.States[0], *stored
		respelt.Inputs = stored.States[0].Inputs
		probe.States, probe.Pending, probe.MovedTo = []*records.State{&respelt}, now.Pending, ""
		if u.ledger.Unchanged(u.resourceKey(urn), &probe) {
			u.held[urn] = now
			delete(changed, urn)
		}
	}
	if u.completed {
		maps.Copy(changed, u.held)
	}
}
