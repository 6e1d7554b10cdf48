package vetting_test

import (
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/owners"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

func TestADeleteIsRefusedUnlessTheMarkersNameItsResource(t *testing.T) {
	claim := "plunge claim '" + string(urnOf("a")) + "'"
	for name, c := range map[string]struct {
		live object
		says []string
	}{
		"unreadable":       {object{err: errDenied}, []string{"access denied", "fix the cause"}},
		"no markers":       {object{}, []string{"carries none", "to mark:", claim + " --stack", "claim --all", "PLUNGE_RECORD_OWNED=" + string(configMap)}},
		"half a marker":    {object{markers: halfOfTheOwn}, []string{"only part", "to mark:"}},
		"another resource": {object{markers: ofOtherResource}, []string{"another resource", "alias", claim + " --from shop/dev"}},
		"another stack":    {object{markers: ofOtherStack}, []string{"another stack", claim + " --from " + ofOtherStack.Stack()}},
		"another store":    {object{markers: ofOtherStore}, []string{"another store", "--take-from-store " + otherStore, "plunge login"}},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			a := r.put(r.add("a"), c.live)
			refused := requireRefusal(t, r.vet(a), refusal.DeleteRefused)
			for _, text := range append(c.says, "plunge state delete '"+string(a.URN)+"'") {
				require.ErrorContains(t, refused, text)
			}
			r.early().Approve([]*records.State{a}, nil)
			require.Equal(t, deleteRefused, r.delete(a), "a refused delete must not reach the provider if the engine goes on")
		})
	}
}

func TestTheRecordAndTheSettingsSayWhichOtherMarkersCountAsTheResourcesOwn(t *testing.T) {
	for name, c := range map[string]struct {
		ownership records.Ownership
		takeFrom  string
		live      object
	}{
		"a former URN":            {ownership: records.Ownership{Formerly: []resource.URN{urnOf("b")}}, live: object{markers: ofOtherResource}},
		"the URN it was found as": {ownership: records.Ownership{ImportedAs: ofOtherResource.URN()}, live: object{markers: ofOtherResource}},
		"a former store":          {ownership: records.Ownership{FormerStores: []string{otherStore}}, live: object{markers: ofOtherStore}},
		"--take-from-store":       {takeFrom: otherStore, live: object{markers: ofOtherStore}},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			r.Stack.Store.Settings.TakeFromStore, c.ownership.By = c.takeFrom, records.ByMarker
			a := r.put(r.addOwned(&c.ownership, "a"), c.live)
			r.begin(a)
			require.Equal(t, deleted, r.delete(a))
		})
	}
}

func TestOneRefusalListsEveryRefusedObjectOnceAndInOrder(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		a, b, c := r.put(r.add("a"), object{markers: ownMarkers}), r.put(r.add("b"), object{}), r.put(r.add("c"), object{})
		refused := requireRefusal(t, r.vet(c, a, b, c), refusal.DeleteRefused)
		require.Contains(t, refused.Cause, "2 objects")
		require.Len(t, refused.Items, 2)
		require.Equal(t, []string{string(b.URN), string(c.URN)}, []string{refused.Items[0].Subject, refused.Items[1].Subject})
	})
}

func TestAResourceThatGetsNoDeleteCallNeedsNoMarkers(t *testing.T) {
	for name, edit := range map[string]func(*records.State){
		"retainOnDelete":      func(s *records.State) { s.RetainOnDelete = true },
		"only read":           func(s *records.State) { s.External = true },
		"a component":         func(s *records.State) { s.Custom = false },
		"pending replacement": func(s *records.State) { s.PendingReplacement = true },
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			a := r.put(r.add("a", edit), object{markers: ofOtherStack})
			r.begin(a)
			require.Zero(t, r.cloud.reads)
			require.Equal(t, deleteRefused, r.delete(a), "if the engine calls the provider all the same")
		})
	}
}

func TestARecordOwnedObjectIsDeletedWithoutARead(t *testing.T) {
	for name, add := range map[string]func(*run) *records.State{
		"its record says so":            func(r *run) *records.State { return r.addOwned(owners.ByRecord("no room"), "a") },
		"adopted, and takes no markers": func(r *run) *records.State { return r.addOwned(unchecked(), "a", ofType(helmRelease)) },
		"of a package that is unmarked": func(r *run) *records.State { return r.addOwned(unchecked(), "a", ofType("random:index:Pet")) },
		"in PLUNGE_RECORD_OWNED": func(r *run) *records.State {
			r.Stack.Store.Settings.RecordOwned = []string{string(configMap)}
			return r.addOwned(owners.MarkersNotKept(), "a")
		},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			a := r.put(add(r), object{markers: ofOtherStack})
			r.begin(a)
			time.Sleep(stale)
			require.Equal(t, deleted, r.delete(a))
			require.Zero(t, r.cloud.reads)
		})
	}
}

func TestAnObjectThatNoUpdateHasCheckedNeedsMarkersIfItsTypeTakesThem(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		adopted, unrecorded := r.put(r.addOwned(unchecked(), "a"), object{}), r.put(newState("b"), object{})
		require.Len(t, requireRefusal(t, r.vet(adopted, unrecorded), refusal.DeleteRefused).Items, 2)
	})
}

func TestAnAdoptedObjectWhoseUpdateDoesMorePassesUnlessAnotherOwnerHasMarkedIt(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		unmarked := r.put(r.addOwned(unchecked(), "a", ofType(customResource)), object{})
		taken := r.put(r.addOwned(unchecked(), "b", ofType(customResource)), object{markers: ofOtherStack})
		_ = requireRefusal(t, r.vet(taken), refusal.DeleteRefused)
		r.begin(unmarked)
		require.Equal(t, deleted, r.delete(unmarked))
	})
}

func TestVettingReadsAnObjectOnceOrNotAtAllAfterARefresh(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		a, b := r.put(r.add("a"), object{markers: ownMarkers}), r.add("b")
		r.refreshed(b, ofOtherStack)
		require.NoError(t, r.vet(a, a))
		require.NoError(t, r.vet(a))
		_ = requireRefusal(t, r.vet(b), refusal.DeleteRefused)
		require.Equal(t, 1, r.cloud.reads)
		require.Empty(t, r.cloud.started, "an update reads through the engine's process")
	})
}

func TestAPreviewReadsThroughOneProcessOfItsOwnAndEndsIt(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		r.Command.IsPreview = true
		require.NoError(t, r.vet(r.put(r.add("a"), object{markers: ownMarkers}), r.put(r.add("b"), object{markers: ofOtherResource})))
		require.Equal(t, 2, r.cloud.reads)
		require.Len(t, r.cloud.started, 1)
		require.Error(t, r.cloud.started[0].Err())
	})
}

func TestAPreviewOnlyWarnsOfADoubtfulReplacementWhoseObjectIsMerelyUnmarked(t *testing.T) {
	for name, c := range map[string]struct {
		live                object
		isDoubtful, refused bool
	}{
		"doubtful and unmarked":   {object{}, true, false},
		"certain and unmarked":    {object{}, false, true},
		"doubtful and another's":  {object{markers: ofOtherStack}, true, true},
		"doubtful and unreadable": {object{err: errDenied}, true, true},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			r.Command.IsPreview = true
			a := r.put(r.add("a"), c.live)
			err := r.early().Vet(t.Context(), []*records.State{a}, func(key recorded.Key) bool { return c.isDoubtful && key == recorded.KeyOf(a) })
			require.False(t, r.hasPassed(a))
			if c.refused {
				_ = requireRefusal(t, err, refusal.DeleteRefused)
				return
			}
			require.NoError(t, err)
			require.Contains(t, r.warnings(), "has no markers yet")
		})
	}
}

func TestAProviderThatTheEngineHasNotStartedIsStoodInForWithItsStoredConfiguration(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		r.addProvider("old")
		a := r.put(r.add("a", inCluster("old")), object{markers: ofOtherStack})
		r.put(newState("a"), object{markers: ownMarkers})
		require.True(t, r.early().CanReach(a))
		require.ErrorContains(t, r.vet(a), "names another stack")
	})
}

func TestAnObjectThatAStandInCannotReadIsVettedOnceItsOwnProviderHasStarted(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		old := r.addProvider("old")
		a := r.put(r.add("a", inCluster("old")), object{err: errDenied})
		require.NoError(t, r.vet(a))
		require.False(t, r.hasPassed(a))
		r.startProvider(old)
		_ = requireRefusal(t, r.vet(a), refusal.DeleteRefused)
	})
}

func TestThereIsNoStandInThatMightSeeAnotherAccount(t *testing.T) {
	mapEnvironment := func(s *records.State) {
		s.Inputs["__internal"] = map[string]any{"envVarMappings": map[string]any{"OTHER_KUBECONFIG": "KUBECONFIG"}}
	}
	for name, arrange := range map[string]func(*run){
		"the provider has no state":        func(*run) {},
		"the provider maps variables":      func(r *run) { mapEnvironment(r.addProvider("old")) },
		"the one to borrow maps variables": func(r *run) { r.addProvider("old"); mapEnvironment(r.Base.Resources[0]) },
		"it is of another package":         func(r *run) { r.addProvider("old").Type = "pulumi:providers:aws" },
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			arrange(r)
			a := r.put(r.add("a", inCluster("old")), object{markers: ownMarkers})
			require.False(t, r.early().CanReach(a))
			_ = requireRefusal(t, r.vet(a), refusal.DeleteRefused)

			r.Command.IsPreview = true
			require.NoError(t, r.vet(a), "a preview leaves the object to the update")
			require.Contains(t, r.warnings(), "could not vet the delete")
			require.False(t, r.hasPassed(a))
		})
	}
}

func TestAnOlderCommitMayNotDeleteWhatANewerOneCreated(t *testing.T) {
	noon := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		arrange func(*run, *records.Record)
		refused bool
	}{
		"an older commit":         {func(*run, *records.Record) {}, true},
		"with no markers":         {func(r *run, _ *records.Record) { r.Settings.NoMarkers = true }, true},
		"the same time":           {func(r *run, record *records.Record) { r.Settings.Program.Time = record.Program.Time }, false},
		"a newer commit":          {func(r *run, _ *records.Record) { r.Settings.Program.Time = noon.Add(2 * time.Hour) }, false},
		"--allow-older-program":   {func(r *run, _ *records.Record) { r.Settings.AllowOlderProgram = true }, false},
		"destroy":                 {func(r *run, _ *records.Record) { r.Command.Kind = apitype.DestroyUpdate }, false},
		"the run has no stamp":    {func(r *run, _ *records.Record) { r.Settings.Program = nil }, false},
		"the record has no stamp": {func(_ *run, record *records.Record) { record.Program = nil }, false},
		"replaced already":        {func(_ *run, record *records.Record) { record.States[0].Delete = true }, false},
		"only read":               {func(_ *run, record *records.Record) { record.States[0].External = true }, false},
		"gone, and created again": {func(r *run, record *records.Record) { r.recreated(record.States[0]) }, false},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			a := r.put(r.add("a"), object{markers: ownMarkers})
			record := r.Stack.Record(a.URN)
			r.Settings.Program, record.Program = &records.Program{Commit: "older", Time: noon}, &records.Program{Commit: "newer", Time: noon.Add(time.Hour)}
			c.arrange(r, record)
			err := r.vet(a, a)
			if !c.refused {
				require.NoError(t, err)
				return
			}
			require.Len(t, requireRefusal(t, err, refusal.OlderProgram).Items, 1)
			require.ErrorContains(t, err, "newer of 2026-01-01T13:00:00Z")
			require.ErrorContains(t, err, "--allow-older-program")
		})
	}
}

func TestAProvidersErrorStaysOutOfTheDebugLog(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		require.ErrorContains(t, r.vet(r.put(r.add("a"), object{err: errDenied})), errDenied.Error())
		require.Contains(t, r.log.String(), string(urnOf("a")))
		require.NotContains(t, r.log.String(), errDenied.Error())
	})
}
