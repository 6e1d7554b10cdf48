package run

import (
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

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// findOrphans lists the objects that have the stack's marker, and returns those that no record holds.
func (a *audit) findOrphans(ctx context.Context, recorded []*audited) ([]*audited, []report.Unlisted, error) {
	var sweeps []*sweep
	for _, reference := range slices.Sorted(maps.Keys(a.known)) {
		sweeps = append(sweeps, &sweep{stored: a.known[reference]})
	}
	inParallel(sweeps, func(s *sweep) { a.list(ctx, s) })
	var unlisted []report.Unlisted
	if len(sweeps) == 0 {
		unlisted = []report.Unlisted{{Why: "the stack has no provider to list with"}}
	}
	for _, s := range sweeps {
		unlisted = append(unlisted, s.unlisted...)
	}
	orphanCandidates := unaccounted(a.straysOf(sweeps), a.stillMarked(recorded), nil)
	if len(orphanCandidates) == 0 {
		return a.openCreates(nil), unlisted, nil
	}
	// Another run may have made them since the records were read.
	now, err := a.session.openAs(ctx, a.header)
	if err != nil {
		return nil, nil, err
	}
	holds, claimed := now.holdings(), holdings{records: map[resource.URN]*records.Record{}}
	for _, record := range now.ledger.Claimed() {
		claimed.records[record.URN] = record
	}
	var mu sync.Mutex
	var found []*audited
	inParallel(orphanCandidates, func(s orphanCandidate) {
		one := &audited{record: claimed.namedBy(s.Markers), foundBy: s.provider.identity().urn}
		if one.Object = a.identify(ctx, s, one.record, holds); one.State != "" {
			mu.Lock()
			defer mu.Unlock()
			found = append(found, one)
		}
	})
	return append(found, a.openCreates(found)...), unlisted, nil
}

// straysOf has each listed object once, with a provider that may be able to read it if there is one.
func (a *audit) straysOf(sweeps []*sweep) []orphanCandidate {
	byRef := map[string]orphanCandidate{}
	for _, s := range sweeps {
		for _, object := range s.listing.Objects {
			if a.session.inOtherStore(object.Markers) {
				continue
			}
			key := object.Ref + "\x00" + markers.Tags(object.Markers).URN()
			if known, seen := byRef[key]; !seen || len(a.guessURNs(known)) == 0 {
				byRef[key] = orphanCandidate{object, s.provider, s.listing.Scope}
			}
		}
	}
	return slices.Collect(maps.Values(byRef))
}

// stillMarked is the holdings without the objects that cannot be in a listing, whose places an orphan would otherwise fill.
func (a *audit) stillMarked(recorded []*audited) holdings {
	holds := a.holdings()
	for _, one := range recorded {
		if one.State == report.Gone || one.State == report.Unmarked || one.State == report.OtherOwner {
			record := *holds.records[one.URN]
			record.States = record.States[1:]
			holds.records[one.URN] = &record
		}
	}
	return holds
}

// identify reads a listed object, since an index may be stale. It returns the zero value for one that is gone,
// held or released. named is the record that its markers name, if any.
func (a *audit) identify(ctx context.Context, s orphanCandidate, named *records.Record, now holdings) report.Object {
	urn, live, err := a.readStray(ctx, s, named)
	var released *records.Record
	if live != nil {
		released, err = a.released(ctx, urn.Type(), live.Id)
	}
	if err != nil {
		return report.Object{State: report.Unknown, ID: s.Ref, Markers: s.Markers, Detail: "it is listed with this stack's markers, and cannot be read: " + describe(err)}
	}
	if live == nil || released != nil || props.Text(live.Properties, "metadata.deletionTimestamp") != "" {
		return report.Object{}
	}
	tags := readResultOf(urn, live).markers
	if !tags.OfStack(a.name.String()) || a.session.inOtherStore(tags) || now.holder(urn.Type(), live) != nil || a.holds.holder(urn.Type(), live) != nil {
		return report.Object{}
	}
	return report.Object{
		State: report.Orphan, URN: urn, Type: string(urn.Type()), ID: live.Id, Markers: tags, Detail: "it has this stack's markers, and no record holds it",
	}
}

// readStray tries each type and ID that a listed object may have. It returns no reply if the object is gone.
func (a *audit) readStray(ctx context.Context, s orphanCandidate, named *records.Record) (_ resource.URN, _ *rpc.ReadResponse, failure error) {
	urns := a.guessURNs(s)
	// A cloud may copy a recorded resource's markers to what it makes for that resource.
	if len(urns) == 0 && named == nil {
		return "", nil, errors.New("no provider of the stack's knows its type")
	}
	for _, urn := range urns {
		described, err := s.provider.describeType(ctx, urn.Type(), s.provider.liveClient)
		if err != nil {
			return "", nil, err
		}
		if described.IgnoresMarkers || isCopy(urn.Type(), named) {
			continue
		}
		if named != nil && named.URN.Type() == urn.Type() {
			urn = named.URN
		} else if !markers.Tags(s.Markers).Name(urn) {
			// Digests give no name, and an import needs one.
			urn = urn.Rename(path.Base(strings.ReplaceAll(s.Ref, " ", "/")))
		}
		family := markers.FamilyOf(urn.Type())
		for _, id := range (listers.Type{Package: family.Package, Native: described.Native}).IDsOf(s.Object, s.scope) {
			switch live, err := readObject(ctx, s.provider.liveClient, urn, id, nil, nil); {
			case err == nil && !readResultOf(urn, live).gone:
				return urn, live, nil
			case err != nil && !meansAbsent(family, id, err):
				failure = err
			}
		}
	}
	return "", nil, failure
}

// openCreates reports each create with no result whose object has not been found. An index lags, so that object may still exist.
func (a *audit) openCreates(found []*audited) (open []*audited) {
	for _, record := range a.ledger.Claimed() {
		creating := slices.ContainsFunc(record.Pending, func(o records.Operation) bool {
			return o.Type == apitype.OperationTypeCreating && o.Resource.Manages()
		})
		if creating && !slices.ContainsFunc(found, func(one *audited) bool { return one.URN == record.URN }) {
			open = append(open, &audited{record: record, Object: report.Object{
				State: report.Unknown, URN: record.URN, Type: string(record.URN.Type()),
				Detail: "a run ended while creating it, and may have left an object that no listing shows",
				Remedies: []report.Remedy{
					{Purpose: "To bind or create it", Command: a.command("up")},
					{Purpose: "If you have seen that there is no such object", Command: a.command("refresh --clear-pending-creates")},
				},
			}})
		}
	}
	return open
}
