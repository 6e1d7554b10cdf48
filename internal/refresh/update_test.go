package refresh_test

import (
	"context"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/keyring"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

func TestARepairAsksForTheProgramsValuesAndForWhatWasAdded(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		tags := obj{"team": "a", markers.StackKey: "shop/dev", markers.URNKey: string(urnOf("a"))}
		state := r.add("a", with(obj{"tags": tags}), func(s *records.State) { s.Outputs["tagsAll"] = tags })
		liveTags := changed(tags, obj{"team": "b", "cost": "42"})
		r.drift(state, obj{"value": "by hand", "zone": "b", "size": "2", "status": "ready", "tags": liveTags, "tagsAll": liveTags})
		require.Equal(t, update, r.step(state, nil))

		request := r.showDrift(state, nil)
		// The zone stays as recorded on both sides, since only a replacement could change it.
		require.Equal(t, obj{"value": "by hand", "zone": "a", "size": "2", "arn": "arn:a", "tags": liveTags, "tagsAll": liveTags}, request.Olds.AsMap())
		require.Equal(t, obj{"value": "by hand", "zone": "a", "size": "2", "tags": liveTags}, request.OldInputs.AsMap())
		require.Equal(t, obj{"value": "1", "zone": "a", "size": "2", "tags": changed(tags, obj{"cost": "42"})}, request.News.AsMap())
	})
}

func TestARepairAsksForTheLiveValueOfWhatIsIgnored(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		state := r.add("a", with(obj{"size": "1"}), func(s *records.State) { s.IgnoreChanges = []string{"size"} })
		r.drift(state, obj{"value": "by hand", "size": "9"})
		require.Equal(t, update, r.step(state, nil))
		request := r.showDrift(state, nil)
		require.Equal(t, obj{"value": "1", "zone": "a", "size": "9"}, request.News.AsMap())
		require.Equal(t, "9", request.Olds.AsMap()["size"])
	})
}

func TestARepairOnKubernetesDoesNotAskForAnotherManagersFields(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		managed := func(manager, field string) obj {
			return obj{"manager": manager, "operation": "Update", "fieldsV1": obj{"f:data": obj{"f:" + field: obj{}}}}
		}
		state := r.add("a", ofType("kubernetes:core/v1:ConfigMap"), with(obj{"data": obj{"ours": "1"}}))
		r.drift(state, obj{
			"data":     obj{"ours": "2", "edited": "x", "scaled": "y"},
			"metadata": obj{"managedFields": []any{managed("kubectl-edit", "edited"), managed("autoscaler", "scaled")}},
		})
		require.Equal(t, update, r.step(state, nil))
		require.Equal(t, obj{"value": "1", "zone": "a", "data": obj{"ours": "1", "edited": "x"}}, r.showDrift(state, nil).News.AsMap())
	})
}

func TestAnUpdateOfTheProgramsIsShownChangedValuesButNoAdditions(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		state, program := r.add("a", with(obj{"tags": obj{"team": "a"}})), obj{"value": "2"}
		r.drift(state, obj{"tags": obj{"team": "b", "cost": "42"}, "size": "2"})
		require.Equal(t, update, r.step(state, program))
		request := r.showDrift(state, program)
		require.Equal(t, obj{"value": "1", "zone": "a", "arn": "arn:a", "tags": obj{"team": "b"}}, request.Olds.AsMap())
		require.Equal(t, obj{"value": "2", "zone": "a", "tags": obj{"team": "a"}}, request.News.AsMap())
	})
}

func TestARepairReadsTheObjectAgainIfItsReadIsOld(t *testing.T) {
	for name, test := range map[string]struct {
		wait     time.Duration
		live     obj
		err      error
		old, ask obj
	}{
		"a fresh read is used":              {live: obj{"value": "again", "size": "2"}, old: byHand},
		"an addition since then is kept":    {wait: time.Minute, live: obj{"value": "again", "size": "2"}, old: obj{"value": "again", "size": "2"}, ask: obj{"size": "2"}},
		"the change has since been undone":  {wait: time.Minute},
		"the old read serves if that fails": {wait: time.Minute, err: errDenied, old: byHand},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			state := r.add("a")
			r.drift(state, byHand)
			require.Equal(t, update, r.step(state, nil))
			readAt := time.Now()
			time.Sleep(test.wait)
			r.drift(state, test.live)
			if r.cloud.readErrors["a"] = test.err; test.err == nil {
				readAt = time.Now()
			}
			request := r.showDrift(state, nil)
			require.Equal(t, changed(state.Outputs, test.old), request.Olds.AsMap())
			require.Equal(t, changed(state.Inputs, test.ask), request.News.AsMap())
			require.Equal(t, readAt, r.Table.ObjectOf(state).LastRead.ReadAt)
		})
	}
}

// quoter is a secrets provider whose plaintext is the ciphertext as a JSON string.
type quoter struct{ keyring.Crypter }

func (quoter) Decrypt(_ context.Context, _ apitype.SecretsProvidersV1, ciphertext string) (string, error) {
	return `"` + ciphertext + `"`, nil
}

func TestTheAnswerToARepairIsTheRecordWithItsSecretsStillSecret(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		state := r.add("a")
		state.RefreshBeforeUpdate, state.Outputs["key"] = true, obj{sig.Key: sig.Secret, "ciphertext": "hunter2"}
		_, err := r.refresher().AsRecorded(steps.Repair{State: state})
		require.ErrorContains(t, err, "decrypt", "an answer with no outputs would empty the record")

		r.Stack.Keys = keyring.New(quoter{}, &apitype.SecretsProvidersV1{})
		response, err := r.refresher().AsRecorded(steps.Repair{State: state})
		require.NoError(t, err)
		require.Equal(t, obj{"value": "1", "zone": "a", "arn": "arn:a", "key": obj{sig.Key: sig.Secret, "value": "hunter2"}}, response.Properties.AsMap())
		require.True(t, response.RefreshBeforeUpdate)
	})
}

func TestASecretThatOnlyTheRefreshHasReadIsNotStoredInTheClear(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		r.knowSecret("hunter2")
		state, program := r.add("a", func(s *records.State) { s.Outputs["policy"] = "none" }), obj{"size": "2"}
		r.drift(state, obj{"value": "by hand", "policy": "allow hunter2"})
		require.Equal(t, update, r.step(state, program))
		r.showDrift(state, program)

		outputs := properties(obj{"value": "1", "policy": "allow hunter2", "unshown": "hunter2"})
		r.refresher().KeepSecrets(t.Context(), state.URN, outputs)
		require.True(t, props.IsSecret(outputs.Fields["policy"]))
		require.False(t, props.IsSecret(outputs.Fields["value"]))
		require.False(t, props.IsSecret(outputs.Fields["unshown"]), "the other outputs are stored as under stock Pulumi")
	})
}
