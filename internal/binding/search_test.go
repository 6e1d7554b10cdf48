package binding

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/released"
	"github.com/plunge-iac/plunge/records"
)

func TestAListedObjectIsBoundOnlyIfItIsTheResourcesAndHasNoRecord(t *testing.T) {
	for _, test := range []struct {
		name, want string
		arrange    func(*world)
	}{
		{"it is the only one", "bind vpc-1", func(*world) {}},
		{"it is listed twice", "bind vpc-1", func(w *world) { w.list("vpc-1") }},
		{"a second ID reads as the same object", "bind vpc-1", func(w *world) { w.list("alias"); w.objects["alias"] = w.objects["vpc-1"] }},
		{"there is a second", "CollisionError", func(w *world) { w.orphan("vpc-2") }},
		{"the second was retained", "bind vpc-1", func(w *world) { w.orphan("vpc-2"); w.release(released.Object{ID: "vpc-2"}) }},
		{"it is gone", "create", func(w *world) { delete(w.objects, "vpc-1") }},
		{"it has lost its markers", "create", func(w *world) { w.put("vpc-1", nil) }},
		{"another stack has marked it since", "create", func(w *world) { w.put("vpc-1", w.markersOf(w.inProd())) }},
		{"another resource has marked it since", "create", func(w *world) { w.put("vpc-1", w.markersOf(w.sibling())) }},
		{"it is of another type", "create", func(w *world) { w.index[0].Ref = "arn:aws:ec2:eu-west-1:111122223333:subnet/subnet-1" }},
		{"it is being deleted", "create", func(w *world) { w.put("vpc-1", w.own(), values{"metadata": values{"deletionTimestamp": "now"}}) }},
		{"another resource's record has it", "create", func(w *world) { w.record(w.sibling(), "vpc-1") }},
		{"it was retained", "create", func(w *world) { w.release(released.Object{ID: "vpc-1"}) }},
		{"it has moved to another stack", "create", func(w *world) { w.release(released.Object{ID: "vpc-1", MovedTo: w.inProd()}) }},
		{"the resource has a state", "create", func(w *world) { w.record(w.urn, "vpc-0") }},
		{"the resource has a state under an alias", "create", func(w *world) { w.begun.Olds = []*records.State{w.record(w.sibling(), "vpc-0")} }},
		{"a replacement was interrupted", "bind vpc-1", func(w *world) { w.orphan("vpc-0"); w.record(w.urn, "vpc-0"); w.interrupt(nil) }},
		{"it names no store", "bind vpc-1", func(w *world) { w.put("vpc-1", w.own().WithStore("")) }},
		{"it names another store", "OtherStoreError", func(w *world) { w.put("vpc-1", w.own().WithStore(otherStore)) }},
		{"a second names another store", "OtherStoreError", func(w *world) { w.list("vpc-2"); w.put("vpc-2", w.own().WithStore(otherStore)) }},
		{"it cannot be read", "BindRefusedError", func(w *world) { w.readErrors["vpc-1"] = errDenied }},
		{"a second cannot be read", "BindRefusedError", func(w *world) { w.list("vpc-2"); w.readErrors["vpc-2"] = errDenied }},
		{"the store cannot say whether it was released", "BindRefusedError", func(w *world) { w.files.getError = errDenied }},
		{"the resource is not marked", "create", func(w *world) { w.plan.Marked = false }},
	} {
		for mode, isPreview := range map[string]bool{"update": false, "preview": true} {
			runInWorld(t, mode+"/"+test.name, vpc, func(t *testing.T, w *world) {
				w.orphan("vpc-1")
				test.arrange(w)
				// Only the journal tells of an alias, so that case is always an update.
				w.update.Command.IsPreview = isPreview && len(w.begun.Olds) == 0
				require.Equal(t, test.want, verdict(w.look()))
			})
		}
	}
}

func TestACollisionSaysHowToFreeEachObject(t *testing.T) {
	inWorld(t, vpc, func(t *testing.T, w *world) {
		w.orphan("vpc-1")
		w.orphan("vpc-2")
		commands := facts(w.look().Refused, "to unmark")
		require.Len(t, commands, 2)
		require.Contains(t, commands[0], "--id 'vpc-1'")
		require.Contains(t, commands[1], "--id 'vpc-2'")
	})
}

func TestAFailedReadOfAGuessedIDIsOnlyAWarning(t *testing.T) {
	inWorld(t, unlisted, func(t *testing.T, w *world) {
		w.list("w-1")
		w.readErrors["w-1"] = errDenied
		require.Equal(t, "create", verdict(w.look()))
		warnings := w.update.Report.Outcome().Warnings
		require.Len(t, warnings, 1)
		require.Contains(t, warnings[0], "widget/w-1 has the markers of "+string(w.urn))
	})
}

// A search that is wrongly called thorough drops the pending operation, which is the only trace of the interrupted create's object.
func TestAnInterruptedCreateIsWaitedForAndSettledOnlyIfItsObjectCouldBeFound(t *testing.T) {
	for _, test := range []struct {
		name     string
		kind     kind
		arrange  func(*world)
		want     string
		waits    time.Duration
		thorough bool
	}{
		{"the index has it", vpc, func(w *world) { w.orphan("vpc-1") }, "bind vpc-1", 0, true},
		{"the index lags", vpc, func(w *world) { w.orphan("vpc-1"); w.indexedAt = time.Now().Add(2 * relistEvery) }, "bind vpc-1", 2 * relistEvery, true},
		{"there is no object", vpc, func(*world) {}, "create", time.Minute, true},
		{"the wait is turned off", vpc, func(w *world) { w.update.Settings.IndexWait = 0 }, "create", 0, true},
		{"in a preview", vpc, func(w *world) { w.update.Command.IsPreview = true }, "create", 0, true},
		{"the listing fails", vpc, func(w *world) { w.gaps = []listers.Gap{{Why: "denied"}} }, "create", 0, false},
		{"the type is not listed", unlisted, func(*world) {}, "create", 0, false},
		{"the resource is not marked", vpc, func(w *world) { w.plan.Marked = false }, "create", 0, false},
		{"the name shows that there is none", logGroup, func(w *world) { w.gaps = []listers.Gap{{Why: "denied"}} }, "create", 0, true},
		{"the name finds it", logGroup, func(w *world) { w.put("app", w.own()) }, "bind app", 0, true},
		{"its earlier name finds it", logGroup, func(w *world) {
			w.put("app", w.own())
			w.name("main-random2", records.NamedByProvider)
		}, "bind app", 0, true},
		{"the name cannot be read, and the listing fails", logGroup, func(w *world) {
			w.readErrors["app"], w.gaps = errDenied, []listers.Gap{{Why: "denied"}}
		}, "create", 0, false},
		{"an earlier name cannot be decrypted, and the listing fails", logGroup, func(w *world) {
			w.interrupt(values{"name": values{"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "ciphertext": "x"}})
			w.gaps = []listers.Gap{{Why: "denied"}}
		}, "create", 0, false},
	} {
		runInWorld(t, test.name, test.kind, func(t *testing.T, w *world) {
			w.interrupt(values{"name": "app"})
			test.arrange(w)
			began := time.Now()
			search := w.look()
			require.Equal(t, test.want, verdict(search))
			require.Equal(t, test.waits, time.Since(began))
			require.Equal(t, test.thorough, search.Thorough)
			require.Equal(t, !test.thorough, w.row().IsUnsearched)
			require.Len(t, w.terminal.lines, min(1, int(test.waits)), "the user is told of a wait, once")
		})
	}
}

func TestAnInterruptedCreatesEarlierNameThatCannotBeReadIsRefused(t *testing.T) {
	inWorld(t, logGroup, func(t *testing.T, w *world) {
		w.interrupt(values{"name": "earlier"})
		w.readErrors["earlier"] = errDenied
		search := w.look()
		require.Equal(t, "BindRefusedError", verdict(search))
		require.True(t, search.Unreadable)
	})
}

func TestCreatesShareAListingUnlessOneWasInterrupted(t *testing.T) {
	inWorld(t, vpc, func(t *testing.T, w *world) {
		began := time.Now()
		w.look()
		w.look()
		require.Len(t, w.listings, 1)
		require.Zero(t, time.Since(began))

		<-time.After(time.Second)
		w.orphan("vpc-1")
		w.interrupt(nil)
		w.update.Settings.IndexWait = 0
		require.Equal(t, "bind vpc-1", verdict(w.look()))
	})
}

func TestCancellingTheProviderEndsTheWaitAndSettlesNothing(t *testing.T) {
	inWorld(t, vpc, func(t *testing.T, w *world) {
		w.interrupt(nil)
		w.begin()
		began := time.Now()
		time.AfterFunc(time.Second, w.provider.Cancel)
		_, err := Look(t.Context(), w.update, w.provider, w.request)
		require.ErrorIs(t, err, context.Canceled)
		require.Equal(t, time.Second, time.Since(began))
		require.False(t, w.row().Finding.Thorough)
	})
}

func TestATypeThatCannotBeSearchedIsReportedOnlyIfARecordMayBeLost(t *testing.T) {
	for _, test := range []struct {
		name    string
		arrange func(*world)
		want    bool
	}{
		{"the stack has no objects on record", func(*world) {}, true},
		{"it has some", func(w *world) { w.record(w.sibling(), "w-0") }, false},
		{"it has some, and a create was interrupted", func(w *world) { w.record(w.sibling(), "w-0"); w.interrupt(nil) }, true},
		{"markers are turned off", func(w *world) { w.update.Settings.NoMarkers, w.plan.Marked = true, false }, false},
	} {
		runInWorld(t, test.name, unlisted, func(t *testing.T, w *world) {
			test.arrange(w)
			w.look()
			require.Equal(t, test.want, w.row().IsUnsearched)
		})
	}
}

func TestANameIsReadOnlyIfAnObjectCouldHaveItsID(t *testing.T) {
	for _, test := range []struct {
		name    string
		arrange func(*world)
		want    []string
	}{
		{"the program sets it", func(*world) {}, []string{"app"}},
		{"the listing has it too", func(w *world) { w.orphan("app") }, []string{"app"}},
		{"the resource is in another region", func(w *world) { w.inputs["region"] = "us-east-2" }, []string{"app@us-east-2"}},
		{"the schema says that it is the ID", func(w *world) { w.plan.Described.Native, w.plan.Described.Name.IsID = unlisted.native, true }, []string{"app"}},
		{"it is random", func(w *world) { w.name("main-random1", records.NamedByProvider) }, nil},
		{"it is unknown", func(w *world) { w.inputs["name"] = plugin.UnknownStringValue }, nil},
		{"the region is unknown", func(w *world) { w.inputs["region"] = plugin.UnknownStringValue }, nil},
	} {
		runInWorld(t, test.name, logGroup, func(t *testing.T, w *world) {
			test.arrange(w)
			w.look()
			require.Equal(t, test.want, w.reads)
		})
	}
}

func TestACostlyTypeIsNotListedIfTheProgramNamesTheObject(t *testing.T) {
	for by, want := range map[records.Namer]bool{records.NamedByProgram: false, records.NamedByProvider: true} {
		runInWorld(t, string(by), profile, func(t *testing.T, w *world) {
			w.name("app", by)
			w.look()
			require.Equal(t, want, slices.Contains(w.listings[0].Types, profile.native))
		})
	}
}
