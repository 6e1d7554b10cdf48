package intercept_test

import (
	"testing"
	"testing/synctest"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

func TestAnUpdateDoesNotWriteOverTheMarkersOfAnotherOwner(t *testing.T) {
	for name, live := range map[string]markers.Tags{
		"stack": ofOtherStack(vpc), "resource": markersOf(urnOf(vpc.Type(), "other")), "store": markersOf(vpc).WithStore(otherStore),
	} {
		scenario(t, name, func(_ *testing.T, r *run) {
			old := r.add(vpc, obj{"size": "s"}, r.own(vpc))
			r.cloud.objects[oldID] = marked(vpc, obj{"size": "s"}, live)
			inputs, _ := r.plan(old, obj{"size": "m"})
			_, err := r.update(old, inputs)
			r.requireRefused(err, refusal.OverwriteRefused)
		})
	}
}

func TestAnUpdateWritesTheMarkersEvenIfARemediationHasDroppedThem(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		old := r.add(vpc, obj{"size": "s"}, r.own(vpc))
		r.plan(old, obj{"size": "m"})
		_, err := r.update(old, obj{"size": "m"})
		require.NoError(t, err)
		require.Equal(t, marked(vpc, obj{"size": "m"}, r.own(vpc)), r.cloud.objects[oldID])
	})
}

func TestIgnoreChangesLetsTheMarkersThroughAndOtherSystemsTagsStay(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		old := r.add(vpc, nil, nil)
		r.cloud.objects[oldID] = obj{"tags": obj{"cost": "42"}}
		inputs, _ := r.plan(old, nil, "tags", "size")
		_, err := r.update(old, inputs, "tags", "size")
		require.NoError(t, err)
		require.Equal(t, []string{"size"}, r.cloud.lastUpdate.IgnoreChanges)
		require.Equal(t, marked(vpc, obj{"tags": obj{"cost": "42"}}, r.own(vpc)), r.cloud.objects[oldID])
	})
}

func TestAnUpdateOfARecordOwnedObjectLeavesItsMarkersAsTheyAre(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		r.Command.Config = map[string]apitype.ConfigValue{"plunge:recordOwned": {String: string(vpc.Type())}}
		old := r.add(vpc, obj{"size": "s"}, ofOtherStack(vpc))
		inputs, _ := r.plan(old, obj{"size": "m"})
		_, err := r.update(old, inputs)
		require.NoError(t, err)
		require.Equal(t, marked(vpc, obj{"size": "m"}, ofOtherStack(vpc)), r.cloud.objects[oldID])
	})
}

func TestAPreviewKeepsTheOutputsOfAnObjectThatOnlyGetsItsMarkers(t *testing.T) {
	for size, want := range map[string]obj{"s": {"size": "s"}, "m": {"isPreview": true}} {
		scenario(t, "the program gives the size "+size, func(t *testing.T, r *run) {
			r.Command.IsPreview = true
			old := r.add(vpc, obj{"size": "s"}, nil)
			r.cloud.objects[oldID] = marked(vpc, nil, ofOtherStack(vpc))
			inputs, _ := r.plan(old, obj{"size": size})
			response, err := r.update(old, inputs)
			require.NoError(t, err)
			require.Equal(t, want, response.Properties.AsMap())
			require.Equal(t, ofOtherStack(vpc), r.Table.Row(vpc).PreviewRead.Markers, "the preview's end judges these")
		})
	}
}

func TestMarkingAKubernetesObjectKeepsWhatOthersHaveSet(t *testing.T) {
	program := obj{"metadata": obj{"name": "c"}, "data": obj{"ours": "1"}}
	edited := obj{"metadata": obj{"name": "c"}, "data": obj{"ours": "1", "theirs": "2"}, markers.InputsKey: program}
	for name, failure := range map[string]error{"it succeeds": nil, "the object is not ready": notReady(oldID, edited)} {
		scenario(t, name, func(t *testing.T, r *run) {
			old := r.add(configMap, program, nil)
			r.cloud.objects[oldID], r.cloud.changeError = edited, failure
			inputs, _ := r.plan(old, program)
			response, err := r.update(old, inputs)

			sent := r.cloud.lastUpdate.News
			require.Equal(t, edited["data"], sent.AsMap()["data"])
			require.Equal(t, r.own(configMap).URN(), props.Text(sent, "metadata.labels."+markers.URNKey))
			outputs := response.GetProperties()
			if failure != nil {
				state := partialStateIn(t, err)
				require.Equal(t, inputs, state.Inputs.AsMap())
				outputs = state.Properties
			} else {
				require.NoError(t, err)
			}
			require.Equal(t, inputs, outputs.AsMap()[markers.InputsKey], "the provider's next diff starts from these")
		})
	}
}

func TestAKubernetesObjectIsNotMarkedIfTheLastReadOutlastsTheLease(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		program := obj{"metadata": obj{"name": "c"}}
		old := r.add(configMap, program, nil)
		inputs, _ := r.plan(old, program)
		r.cloud.readsWait = make(chan struct{})
		go func() {
			// The first read is for the markers, and the second for the values that the update is to keep.
			r.cloud.readsWait <- struct{}{}
			synctest.Wait()
			r.loseLease()
			r.cloud.readsWait <- struct{}{}
		}()
		_, err := r.update(old, inputs)
		require.ErrorContains(t, err, "reserved nothing")
		require.Empty(t, r.cloud.changes)
	})
}

// addDrifted records a VPC of size "s", which has been given the size "xl" from outside, and turns the default refresh on.
func (r *run) addDrifted() *records.State {
	r.set(protocol.Settings{Refresh: protocol.RefreshAll})
	old := r.add(vpc, obj{"size": "s"}, r.own(vpc))
	r.cloud.objects[oldID]["size"] = "xl"
	return old
}

func TestAnUpdateThatUndoesDriftShowsTheProviderTheLiveValue(t *testing.T) {
	for name, news := range map[string]obj{"alone": {"size": "s"}, "with a change of the program's": {"size": "s", "zone": "b"}} {
		scenario(t, name, func(t *testing.T, r *run) {
			old := r.addDrifted()
			inputs, _ := r.plan(old, news)
			_, err := r.update(old, inputs)
			require.NoError(t, err)
			require.Equal(t, "xl", r.cloud.lastUpdate.Olds.AsMap()["size"])
			require.Equal(t, inputs, r.cloud.objects[oldID])
		})
	}
}

func TestAnUpdateThatOnlyUndoesDriftLeavesTheRecordAsItWas(t *testing.T) {
	for name, test := range map[string]struct {
		change  func(r *run)
		changes []string
		warns   bool
	}{
		"if it succeeds": {func(r *run) { r.cloud.keeps = func(values obj) { values["updatedAt"] = "now" } }, []string{"update"}, false},
		"if it fails":    {func(r *run) { r.cloud.changeError = errInvalid }, []string{"update"}, true},
		"in a preview":   {func(r *run) { r.Command.IsPreview = true }, nil, false},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			old := r.addDrifted()
			test.change(r)
			inputs, _ := r.plan(old, obj{"size": "s"})
			response, err := r.update(old, inputs)
			require.NoError(t, err)
			require.Equal(t, old.Outputs, response.Properties.AsMap())
			require.Equal(t, test.changes, r.cloud.changes)
			require.Equal(t, test.warns, len(r.Report.Outcome().Warnings) > 0, r.warnings())
			require.Equal(t, records.ByMarker, r.Table.Row(vpc).Marking.Ownership.By)
		})
	}
}

func TestAnUpdateThatOnlyUndoesDriftSendsAdditionsAsTheCloudTakesThem(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		old := r.addDrifted()
		pools := []any{marked(vpc, obj{"name": "a"}, ofOtherStack(vpc))}
		r.cloud.objects[oldID] = marked(vpc, obj{"size": "xl", "pools": pools, "tags": obj{"cost": "42", "aws:owner": "x"}}, r.own(vpc))
		inputs, _ := r.plan(old, obj{"size": "s"})
		_, err := r.update(old, inputs)
		require.NoError(t, err)
		require.Equal(t, marked(vpc, obj{"size": "s", "pools": pools, "tags": obj{"cost": "42"}}, r.own(vpc)), r.cloud.lastUpdate.News.AsMap(),
			"the pool keeps its owner's markers, and AWS's own tag is not sent")
	})
}

func TestAFailedUpdateThatTheProgramHasAskedForFailsDespiteDrift(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		old := r.addDrifted()
		r.cloud.changeError = errInvalid
		inputs, _ := r.plan(old, obj{"size": "s", "zone": "b"})
		_, err := r.update(old, inputs)
		require.ErrorIs(t, err, errInvalid)
	})
}

func TestTheStateOfAFailedUpdateHasNoLiveSecretInPlainText(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		const password = "correct horse battery"
		r.Report.Secrets.IncludeProperties(structOf(obj{"password": secret(password)}))
		old := r.addDrifted()
		r.cloud.objects[oldID]["size"], r.cloud.changeError = password, notReady(oldID, obj{"size": password})
		inputs, _ := r.plan(old, obj{"size": "s", "zone": "b"})
		_, err := r.update(old, inputs)
		require.Equal(t, secret(password), partialStateIn(t, err).Properties.AsMap()["size"])
	})
}

func TestDriftIsNotUndoneOnAnObjectThatAnotherStackHasTaken(t *testing.T) {
	withRun(t, func(_ *testing.T, r *run) {
		old := r.addDrifted()
		r.cloud.objects[oldID] = marked(vpc, obj{"size": "xl"}, ofOtherStack(vpc))
		inputs, _ := r.plan(old, obj{"size": "s"})
		_, err := r.update(old, inputs)
		r.requireRefused(err, refusal.OverwriteRefused)
	})
}

func TestAFailedRepairIsNotTakenForACloudThatDropsMarkers(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		r.set(protocol.Settings{Refresh: protocol.RefreshAll})
		program := obj{"metadata": obj{"name": "w"}, "size": "s"}
		old := r.add(widget, program, nil)
		r.cloud.objects[oldID]["size"], r.cloud.changeError = "xl", errInvalid
		inputs, _ := r.plan(old, program)
		_, err := r.update(old, inputs)
		require.NoError(t, err)
		require.False(t, r.Table.Row(widget).Marking.Ownership.DropsMarkers)
	})
}
