package liveops

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/plunge-iac/plunge/internal/orphans"
	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/released"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// findOrphans lists the objects that have the stack's markers, and returns entries for those that no record holds, and for
// creates that may have left such an object. It also returns what could not be listed. examined has the entries of the
// recorded objects.
func (a *audit) findOrphans(ctx context.Context, examined []*audited) ([]*audited, []report.Unlisted, error) {
	var sweeps []*sweep
	for _, reference := range slices.Sorted(maps.Keys(a.providers.known)) {
		sweeps = append(sweeps, &sweep{stored: a.providers.known[reference]})
	}
	parallel.Each(provider.ParallelReads, sweeps, func(s *sweep) { a.list(ctx, s) })
	var unlisted []report.Unlisted
	if len(sweeps) == 0 {
		unlisted = []report.Unlisted{{Why: "the stack has no provider to list with"}}
	}
	for _, s := range sweeps {
		unlisted = append(unlisted, s.unlisted...)
	}
	candidates := orphans.Unexplained(a.candidatesIn(sweeps), a.stillMarked(examined), nil)
	if len(candidates) == 0 {
		return a.openCreates(nil), unlisted, nil
	}
	// Read the records again, since another run may have created and recorded these objects during the audit.
	now, err := a.stack.Store.OpenWithHeader(ctx, &stacks.Header{Name: a.stack.Name})
	if err != nil {
		return nil, nil, err
	}
	index, claimed := now.Index(), recorded.NewIndex(now.Ledger.ResourcesWithClaims())
	var mu sync.Mutex
	var found []*audited
	parallel.Each(provider.ParallelReads, candidates, func(candidate orphans.Candidate) {
		one := &audited{record: claimed.NamedBy(candidate.Markers), foundBy: candidate.Provider.URN()}
		if one.Object = a.identify(ctx, candidate, one.record, index); one.State != "" {
			mu.Lock()
			defer mu.Unlock()
			found = append(found, one)
		}
	})
	return append(found, a.openCreates(found)...), unlisted, nil
}

// candidatesIn returns each listed object once, leaving out those that a stack of the same name has marked from another
// store. If several providers have listed an object, it prefers one that knows the object's type.
func (a *audit) candidatesIn(sweeps []*sweep) []orphans.Candidate {
	byRef := map[string]orphans.Candidate{}
	for _, s := range sweeps {
		for _, object := range s.listing.Objects {
			if a.stack.Owners().InOtherStore(object.Markers) {
				continue
			}
			key := object.Ref + "\x00" + markers.Tags(object.Markers).URN()
			if known, seen := byRef[key]; !seen || len(known.URNs(a.stack.Name)) == 0 {
				byRef[key] = orphans.Candidate{Object: object, Provider: s.provider, Scope: s.listing.Scope}
			}
		}
	}
	return slices.Collect(maps.Values(byRef))
}

// stillMarked returns the stack's index with one state fewer for each object that is gone or does not have this resource's
// markers. [orphans.Unexplained] lets each state of a record account for one listed object with its markers, so such a state
// would hide an orphan. Only the number of states counts there, and not which one is dropped.
func (a *audit) stillMarked(examined []*audited) recorded.Index {
	index := a.stack.Index()
	for _, one := range examined {
		if one.State == report.Gone || one.State == report.Unmarked || one.State == report.OtherOwner {
			record := *index.Records[one.URN]
			record.States = record.States[1:]
			index.Records[one.URN] = &record
		}
	}
	return index
}

// identify reads a listed object, since a listing may be out of date, and returns its entry in the report. It returns the
// zero value if the object is no orphan: it is gone or being deleted, no longer has the stack's markers, is held by a
// record, or was left behind or moved on purpose. named is the record that its markers name, or nil. now has the records as
// they were after the listing.
func (a *audit) identify(ctx context.Context, candidate orphans.Candidate, named *records.Record, now recorded.Index) report.Object {
	urn, live, err := a.readCandidate(ctx, candidate, named)
	var note *records.Record
	if live != nil {
		note, err = released.Find(ctx, a.stack, urn.Type(), live.Id)
	}
	if err != nil {
		return report.Object{State: report.Unknown, ID: candidate.Ref, Markers: candidate.Markers, Detail: "it is listed with this stack's markers, and cannot be read: " + provider.Message(err)}
	}
	if live == nil || note != nil || provider.IsTerminating(live) {
		return report.Object{}
	}
	tags := provider.Observe(urn, live).Markers
	if !a.stack.Owners().IsOurs(tags) || now.StateOfObject(urn.Type(), live.Id, live.Properties) != nil || a.index.StateOfObject(urn.Type(), live.Id, live.Properties) != nil {
		return report.Object{}
	}
	return report.Object{
		State: report.Orphan, URN: urn, Type: string(urn.Type()), ID: live.Id, Markers: tags, Detail: "it has this stack's markers, and no record",
	}
}

// readCandidate reads a listed object, and returns a URN for it with the provider's answer. A listing does not always give
// the Pulumi type or ID, so it tries each that is possible. The answer and the error are both nil if it finds no object, or
// the object's markers say nothing of its owner.
func (a *audit) readCandidate(ctx context.Context, candidate orphans.Candidate, named *records.Record) (_ resource.URN, _ *rpc.ReadResponse, failure error) {
	// An object of an unknown type is no error if its markers name a record. Clouds copy a resource's tags to what they
	// create for it, as GKE does from a cluster to its nodes.
	if len(candidate.URNs(a.stack.Name)) == 0 && named == nil {
		return "", nil, errors.New("no provider of the stack's knows its type")
	}
	for guess, err := range candidate.Guesses(ctx, a.stack.Name, named, candidate.Provider.Client) {
		if err != nil {
			return "", nil, err
		}
		if guess.Described.IgnoresMarkers {
			continue
		}
		urn := guess.URN
		if named != nil && named.URN.Type() == urn.Type() {
			urn = named.URN
		} else if !markers.Tags(candidate.Markers).NamesResource(urn) {
			// Markers that are digests give no name, and an import needs one.
			urn = urn.Rename(path.Base(strings.ReplaceAll(candidate.Ref, " ", "/")))
		}
		live, err := candidate.Read(ctx, guess, candidate.Provider.Client)
		if live != nil {
			return urn, live, nil
		}
		failure = cmp.Or(err, failure)
	}
	return "", nil, failure
}

// openCreates returns an entry for each pending create whose object is not among those found. A cloud's listing lags behind,
// so the object may exist all the same.
func (a *audit) openCreates(found []*audited) (open []*audited) {
	for _, record := range a.stack.Ledger.ResourcesWithClaims() {
		creating := slices.ContainsFunc(record.Pending, func(o records.Operation) bool {
			return o.Type == apitype.OperationTypeCreating && o.Resource.Manages()
		})
		if creating && !slices.ContainsFunc(found, func(one *audited) bool { return one.URN == record.URN }) {
			open = append(open, &audited{record: record, Object: report.Object{
				State: report.Unknown, URN: record.URN, Type: string(record.URN.Type()),
				Detail: "a run ended while creating it, and may have left an object that no listing shows",
				Remedies: []report.Remedy{
					{Purpose: "To bind or create it", Command: a.stack.Advice().Command("up")},
					{Purpose: "If you have seen that there is no such object", Command: a.stack.Advice().Command("refresh --clear-pending-creates")},
				},
			}})
		}
	}
	return open
}
