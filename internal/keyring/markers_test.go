package keyring

import (
	"maps"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/markers"
)

// markersAnd returns tags that have a resource's markers, and those others.
func markersAnd(others obj) obj {
	tags := obj{markers.StackKey: "shop/dev", markers.URNKey: "orders"}
	maps.Copy(tags, others)
	return tags
}

func ourMarkers() markers.Tags {
	return markers.Tags{markers.StackKey: "shop/dev", markers.URNKey: "orders"}
}

func TestMarkersAreFoundInEachFormThatAStateHasThem(t *testing.T) {
	tags := markersAnd(obj{"team": "blue"})
	for name, test := range map[string]struct {
		outputs obj
		want    markers.Tags
	}{
		"plain tags":                     {obj{"tags": tags}, ourMarkers()},
		"secret tags":                    {obj{"tags": encrypted(tags)}, ourMarkers()},
		"hidden":                         {obj{markers.HiddenKey: obj{"tags": markersAnd(nil)}}, ourMarkers()},
		"beside an undecryptable secret": {obj{"tags": tags, "password": undecryptable()}, ourMarkers()},
		"undecryptable tags":             {obj{"tags": undecryptable()}, markers.Tags{}},
		"only in the inputs":             {nil, markers.Tags{}},
	} {
		t.Run(name, func(t *testing.T) {
			keys, _ := newKeyring()
			require.Equal(t, test.want, keys.MarkersOf(queueWith(obj{"tags": tags}, test.outputs)))
		})
	}
}

func TestHiddenMarkersAreOutOfTheProgramsSightAndComeBackExactly(t *testing.T) {
	for name, test := range map[string]struct {
		tags, seen any
		keepEmpty  bool
	}{
		"among other tags":        {tags: markersAnd(obj{"team": "blue"}), seen: obj{"team": "blue"}},
		"the only tags":           {tags: markersAnd(nil)},
		"in tags that were empty": {tags: markersAnd(nil), keepEmpty: true, seen: obj{}},
		"in secret tags":          {tags: encrypted(markersAnd(obj{"key": "hunter2"})), seen: marked(obj{"key": "hunter2"})},
		"beside a secret tag":     {tags: markersAnd(obj{"key": encrypted("hunter2")}), seen: obj{"key": marked("hunter2")}},
		"the only tags, secret":   {tags: encrypted(markersAnd(nil)), seen: marked(obj{})},
	} {
		t.Run(name, func(t *testing.T) {
			keys, _ := newKeyring()
			state := queueWith(obj{"name": "orders", "tags": test.tags}, obj{"arn": "arn:orders", "tags": test.tags})
			before := jsonOf(state)

			hidden := keys.HideMarkers(t.Context(), state, test.keepEmpty)
			require.Equal(t, test.seen, decrypted(t, hidden.Inputs)["tags"])
			require.Equal(t, test.seen, decrypted(t, hidden.Outputs)["tags"])
			require.Equal(t, ourMarkers(), keys.MarkersOf(hidden))
			require.NotContains(t, jsonOf(hidden), "hunter2")

			keys.RevealMarkers(t.Context(), nil, hidden)
			require.Equal(t, decrypted(t, state.Inputs), decrypted(t, hidden.Inputs))
			require.Equal(t, decrypted(t, state.Outputs), decrypted(t, hidden.Outputs))
			require.NotContains(t, jsonOf(hidden), "hunter2")
			require.JSONEq(t, before, jsonOf(state), "the record's own state was changed")
		})
	}
}

func TestMovingMarkersLeavesTheOtherSecretsCiphertextAsItIs(t *testing.T) {
	keys, _ := newKeyring()
	// labels may have markers, and so is decrypted. password is not.
	state := queueWith(obj{"tags": markersAnd(nil), "labels": encrypted(obj{"a": "b"}), "password": undecryptable()}, nil)

	hidden := keys.HideMarkers(t.Context(), state, false)
	require.Equal(t, obj{markers.HiddenKey: obj{"tags": markersAnd(nil)}, "labels": encrypted(obj{"a": "b"}), "password": undecryptable()}, hidden.Inputs)
	keys.RevealMarkers(t.Context(), hidden)
	require.Equal(t, state, hidden)
}

func TestMarkersStayWhereTheyAreIfTheJobFails(t *testing.T) {
	for name, fail := range map[string]func(*fakeJob){
		"to decrypt": func(job *fakeJob) { job.decryptErr = errNoKey },
		"to encrypt": func(job *fakeJob) { job.encryptErr = errNoKey },
	} {
		t.Run(name, func(t *testing.T) {
			keys, job := newKeyring()
			fail(job)
			revealed := queueWith(nil, obj{"tags": encrypted(markersAnd(obj{"a": "b"}))})
			hidden := queueWith(nil, obj{"tags": encrypted(obj{"a": "b"}), markers.HiddenKey: obj{"tags": markersAnd(nil)}})
			wasRevealed, wasHidden := jsonOf(revealed), jsonOf(hidden)

			require.JSONEq(t, wasRevealed, jsonOf(keys.HideMarkers(t.Context(), revealed, false)))
			keys.RevealMarkers(t.Context(), hidden)
			require.JSONEq(t, wasHidden, jsonOf(hidden))
		})
	}
}

func TestRevealingDecryptsNothingInAStateWithNoHiddenMarkers(t *testing.T) {
	keys, job := newKeyring()
	keys.RevealMarkers(t.Context(), queueWith(obj{"tags": encrypted(markersAnd(nil))}, nil))
	require.Zero(t, job.decrypts)
}

func TestTheTagsOfATypeThatPlungeDoesNotMarkAreLeftAlone(t *testing.T) {
	for _, resourceType := range []tokens.Type{"random:index/randomId:RandomId", "pulumi:providers:aws"} {
		keys, _ := newKeyring()
		state := queueWith(obj{"tags": markersAnd(nil)}, obj{markers.HiddenKey: obj{"tags": markersAnd(nil)}})
		state.Type = resourceType
		before := jsonOf(state)

		require.JSONEq(t, before, jsonOf(keys.HideMarkers(t.Context(), state, false)))
		keys.RevealMarkers(t.Context(), state)
		require.JSONEq(t, before, jsonOf(state))
	}
}
