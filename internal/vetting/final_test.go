package vetting_test

import (
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/owners"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/vetting"
	"github.com/plunge-iac/plunge/records"
)

const (
	deleteRefused  = string(refusal.DeleteRefused)
	recordConflict = string(refusal.RecordConflict)
)

func TestADeleteIsAllowedOnlyForTheProviderURNAndIDThatWereApproved(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		r.startProvider(r.addProvider("other"))
		a := r.put(r.add("a"), object{markers: ownMarkers})
		require.NoError(t, r.vet(a))
		require.Equal(t, deleteRefused, r.delete(a), "it has passed, and has not begun")
		r.begin(a)
		require.Equal(t, deleteRefused, r.delete(newState("a", withID("other"))))
		require.Equal(t, deleteRefused, r.delete(newState("a", inCluster("other"))))
		require.Equal(t, deleteRefused, r.delete(newState("b", withID("a"))))
		require.Equal(t, deleted, r.delete(a))
	})
}

func TestTheMarkersAreJudgedAgainAfterAWait(t *testing.T) {
	for name, c := range map[string]struct {
		now  object
		want string
	}{
		"unchanged":        {object{markers: ownMarkers}, deleted},
		"gone":             {object{gone: true}, dropped},
		"unreadable":       {object{err: errDenied}, deleteRefused},
		"unmarked":         {object{}, deleteRefused},
		"another resource": {object{markers: ofOtherResource}, deleteRefused},
		"another stack":    {object{markers: ofOtherStack}, deleteRefused},
		"another store":    {object{markers: ofOtherStore}, deleteRefused},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			a := r.put(r.add("a"), object{markers: ownMarkers.WithStore(r.Stack.Store.ID())})
			r.begin(a)
			r.put(a, c.now)
			time.Sleep(stale)
			require.Equal(t, c.want, r.delete(a))
		})
	}
}

func TestAReadOfTheLastThreeSecondsIsNotRepeated(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		a := r.put(r.add("a"), object{markers: ownMarkers})
		r.begin(a)
		time.Sleep(stale - time.Millisecond)
		require.Equal(t, deleted, r.delete(a))
		require.Equal(t, 1, r.cloud.reads)
	})
}

func TestARefreshsReadIsAsOldAsTheRefresh(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		a := r.put(r.add("a"), object{markers: ofOtherStack})
		r.refreshed(a, ownMarkers)
		time.Sleep(stale)
		r.begin(a)
		require.Equal(t, deleteRefused, r.delete(a))
	})
}

func TestTheRecordOfAnObjectThatIsGoneIsDroppedWithTheCommandThatTakesItBack(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		a := r.add("a")
		r.begin(a)
		require.Equal(t, dropped, r.delete(a))
		require.Contains(t, r.warnings(), "plunge import")
	})
}

func TestAnObjectThatSeemedGoneAndIsBackIsDeleted(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		a := r.add("a")
		r.begin(a)
		r.put(a, object{markers: ownMarkers})
		time.Sleep(stale)
		require.Equal(t, deleted, r.delete(a))
	})
}

func TestAnObjectThatWasCreatedAgainIsNotDeletedWithItsOldState(t *testing.T) {
	for name, noMarkers := range map[string]bool{"with markers": false, "without": true} {
		scenario(t, name, func(t *testing.T, r *run) {
			r.Settings.NoMarkers = noMarkers
			a := r.put(r.add("a"), object{markers: ownMarkers})
			r.recreated(a)
			r.begin(a)
			require.Equal(t, dropped, r.delete(a))
		})
	}
}

func TestWithMarkersOffADeleteThatHasBegunIsNotVetted(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		r.Settings.NoMarkers = true
		a := r.put(r.add("a"), object{markers: ofOtherStack})
		require.Equal(t, deleteRefused, r.delete(a))
		r.begin(a)
		require.Equal(t, deleted, r.delete(a))
		require.Zero(t, r.cloud.reads)
	})
}

func TestAnObjectThatMayLackMarkersIsRefusedOnceItHasAnotherOwners(t *testing.T) {
	for name, ownership := range map[string]*records.Ownership{"its cloud drops them": owners.MarkersNotKept(), "it awaits an update": owners.AwaitingUpdate()} {
		scenario(t, name, func(t *testing.T, r *run) {
			a, b := r.put(r.addOwned(ownership, "a", ofType(customResource)), object{}), r.put(r.addOwned(ownership, "b", ofType(customResource)), object{})
			r.begin(a, b)
			r.put(b, object{markers: ofOtherStack})
			time.Sleep(stale)
			require.Equal(t, deleted, r.delete(a))
			require.Equal(t, deleteRefused, r.delete(b))
		})
	}
}

func TestAnObjectThatWasToGoWithAnotherIsVettedIfItsProviderIsCalledAfterAll(t *testing.T) {
	for name, c := range map[string]struct {
		live object
		want string
	}{
		"its own":   {object{markers: ownMarkers}, deleted},
		"gone":      {object{gone: true}, dropped},
		"another's": {object{markers: ofOtherStack}, deleteRefused},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			b := r.addOwned(owners.ByRecord("no room"), "b")
			a := r.put(r.add("a", func(s *records.State) { s.DeletedWith = b.URN }), c.live)
			r.begin(a, b)
			require.Zero(t, r.cloud.reads)
			require.Equal(t, c.want, r.delete(a))
		})
	}
}

func TestDeletedWithExcusesNothingIfThatResourceStays(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		b := r.add("b")
		_ = requireRefusal(t, r.vet(r.put(r.add("a", func(s *records.State) { s.DeletedWith = b.URN }), object{})), refusal.DeleteRefused)
	})
}

func TestNothingIsDeletedWithoutTheLeaseOrAListingOfTheRecords(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		a := r.put(r.add("a"), object{markers: ownMarkers})
		r.begin(a)
		r.listingError = errDenied
		require.Equal(t, errDenied.Error(), r.delete(a))
		r.listingError = nil
		require.Equal(t, deleted, r.delete(a))
		r.Stack.Ledger.Release(t.Context())
		require.NotContains(t, []string{deleted, dropped}, r.delete(a))
	})
}

func TestAnObjectIsLeftToTheResourceThatItsMarkersNameIfThatHasItsID(t *testing.T) {
	for name, c := range map[string]struct {
		edit    func(*records.State)
		live    object
		refused bool
	}{
		"the same ID":          {withID("a"), object{markers: ofOtherResource}, false},
		"another ID":           {withID("b"), object{markers: ofOtherResource}, true},
		"awaiting its delete":  {func(s *records.State) { s.ID, s.Delete = "a", true }, object{markers: ofOtherResource}, true},
		"only read":            {func(s *records.State) { s.ID, s.External = "a", true }, object{markers: ofOtherResource}, true},
		"from another store":   {withID("a"), object{markers: ofOtherResource.WithStore(otherStore)}, true},
		"naming a third party": {withID("a"), object{markers: markersOf(urnOf("c"))}, true},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			a, b := r.put(r.add("a"), c.live), r.add("b", c.edit)
			if c.refused {
				_ = requireRefusal(t, r.vet(a), refusal.DeleteRefused)
				return
			}
			r.begin(a)
			require.Equal(t, dropped, r.delete(a))
			require.Contains(t, r.warnings(), string(b.URN)+" still has it")
		})
	}
}

func TestAnObjectThatACreateOfThisRunHasJustMarkedIsLeftToThatResource(t *testing.T) {
	for name, c := range map[string]struct {
		now  object
		want string
	}{
		"marked by it":              {object{markers: ofOtherResource}, dropped},
		"marked from another store": {object{markers: ofOtherResource.WithStore(otherStore)}, deleteRefused},
		"not marked by it":          {object{markers: ownMarkers}, deleted},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			// The two have different providers, so only the markers can show that they have one object. The first read is still fresh.
			r.addProvider("other")
			a := r.put(r.add("a"), object{markers: ownMarkers})
			require.NoError(t, r.vet(a))
			r.add("b", withID("a"), inCluster("other"))
			r.put(a, c.now)
			r.begin(a)
			require.Equal(t, c.want, r.delete(a))
		})
	}
}

func TestADeleteIsSkippedOnlyOnEvidenceThatAStateWhichStaysHasTheSameObject(t *testing.T) {
	type values = map[string]any
	with := func(inputs, outputs values) func(*records.State) {
		return func(s *records.State) { s.Inputs, s.Outputs = inputs, outputs }
	}
	plain, sized := with(nil, nil), func(size string) func(*records.State) { return with(values{"name": "a", "size": size}, nil) }
	reading := func(value string) object { return object{outputs: values{"value": value}} }
	inPlace := &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_SOME}
	for name, c := range map[string]struct {
		going, staying func(*records.State)
		// The state that goes is in the cluster "main", which has live. The one that stays is in "other" if that has an object.
		live  object
		other *object
		diff  *rpc.DiffResponse
		want  string
	}{
		"one UID":                   {going: withUID("1"), staying: withUID("1"), want: dropped},
		"two UIDs":                  {going: withUID("1"), staying: withUID("2"), live: object{err: errDenied}, want: deleted},
		"they read alike":           {going: plain, staying: plain, live: reading("x"), want: dropped},
		"the same inputs, no read":  {going: sized("1"), staying: sized("1"), live: object{err: errDenied}, want: dropped},
		"no evidence":               {going: plain, staying: plain, live: object{err: errDenied}, want: deleted},
		"alike in two clusters":     {going: plain, staying: plain, live: reading("x"), other: new(reading("x")), want: deleted},
		"written over":              {going: with(nil, values{"value": "x"}), staying: with(nil, values{"value": "y"}), live: reading("y"), other: new(reading("y")), want: dropped},
		"only one of them exists":   {going: with(nil, values{"value": "x"}), staying: with(nil, values{"value": "y"}), live: reading("y"), other: &object{gone: true}, want: deleted},
		"one updates to the other":  {going: sized("1"), staying: sized("2"), diff: inPlace, want: dropped},
		"one replaces the other":    {going: sized("1"), staying: sized("2"), diff: &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_SOME, Replaces: []string{"size"}}, want: deleted},
		"the provider cannot say":   {going: sized("1"), staying: sized("2"), diff: &rpc.DiffResponse{}, want: deleted},
		"the provider's Diff fails": {going: sized("1"), staying: sized("2"), want: deleted},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			// Both are record-owned, so that no marker decides.
			r.cloud.diff = c.diff
			a := r.put(r.addOwned(owners.ByRecord("no room"), "a", c.going), c.live)
			b := r.addOwned(owners.ByRecord("no room"), "b", withID("a"), c.staying)
			if c.other != nil {
				r.startProvider(r.addProvider("other"))
				inCluster("other")(b)
				r.put(b, *c.other)
			}
			r.begin(a)
			require.Equal(t, c.want, r.delete(a))
		})
	}
}

func TestTheOldStateOfAReplacementLeavesAnObjectThatTheNewOneHas(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		r.add("a", withUID("1"))
		old := r.put(r.add("a", withUID("1"), func(s *records.State) { s.Delete = true }), object{markers: ownMarkers})
		r.begin(old)
		require.Equal(t, dropped, r.delete(old))
	})
}

func TestAStateDoesNotShareItsObjectWithItself(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		a := r.put(r.add("a", withUID("1")), object{markers: ownMarkers})
		require.NoError(t, r.vet(a))
		r.early().Approve([]*records.State{a}, map[string][]*records.State{a.CanonicalID(): {a}})
		require.Equal(t, deleted, r.delete(a))
	})
}

func TestAStateThatAnotherRunHasRemovedHoldsNoObject(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		a, b := r.put(r.add("a", withUID("1")), object{markers: ownMarkers}), r.add("b", withID("a"), withUID("1"))
		r.begin(a)
		require.Equal(t, dropped, r.delete(a))
		r.changed = vetting.ChangedRecords{b.URN: nil}
		require.Equal(t, deleted, r.delete(a))
	})
}

func TestAnObjectThatAnotherRunHasRecordedIsNotDeleted(t *testing.T) {
	holding := func(edits ...func(*records.State)) *records.Record {
		return &records.Record{States: []*records.State{newState("b", edits...)}}
	}
	pending := func(kind apitype.OperationType) *records.Record {
		state := newState("b", withID(""), func(s *records.State) { s.ImportID = "a" })
		return &records.Record{Pending: []records.Operation{{Type: kind, Resource: state}}}
	}
	for name, c := range map[string]struct {
		record *records.Record
		want   string
	}{
		"a live state":            {holding(withID("a")), recordConflict},
		"an import in progress":   {pending(recorded.Importing), recordConflict},
		"a read in progress":      {pending(apitype.OperationTypeReading), deleted},
		"another ID":              {holding(), deleted},
		"a state that only reads": {holding(withID("a"), func(s *records.State) { s.External = true }), deleted},
		"another cluster":         {holding(withID("a"), inCluster("other")), deleted},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			r.addProvider("other")
			a := r.put(r.add("a"), object{markers: ownMarkers, outputs: map[string]any{"value": "x"}})
			r.begin(a)
			r.changed = vetting.ChangedRecords{urnOf("b"): c.record}
			require.Equal(t, c.want, r.delete(a))
		})
	}
}
