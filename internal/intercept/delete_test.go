package intercept_test

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/steps"
)

func keyOf(urn resource.URN, id resource.ID) recorded.Key {
	return recorded.Key{ProviderID: providerID, URN: urn, ID: id}
}

func TestAnAnnouncedDeleteOfTheResourcesOwnObjectIsMade(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		r.approve(r.add(vpc, nil, r.own(vpc)))
		_, err := r.delete(vpc, oldID)
		require.NoError(t, err)
		require.Empty(t, r.cloud.objects)
	})
}

func TestAProvidersFailureToDeleteReachesTheEngine(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		r.approve(r.add(vpc, nil, r.own(vpc)))
		r.cloud.changeError = errInvalid
		_, err := r.delete(vpc, oldID)
		require.ErrorIs(t, err, errInvalid)
	})
}

func TestADeleteIsRefused(t *testing.T) {
	for name, test := range map[string]struct {
		urn    resource.URN
		id     resource.ID
		change func(r *run)
	}{
		"for another ID than was announced":  {vpc, "another", func(*run) {}},
		"for another URN than was announced": {route, oldID, func(*run) {}},
		"if another stack has taken the object": {vpc, oldID, func(r *run) {
			r.cloud.objects[oldID] = marked(vpc, nil, ofOtherStack(vpc))
		}},
		"if the object has lost its markers": {vpc, oldID, func(r *run) { r.cloud.objects[oldID] = obj{} }},
		"if the object cannot be read":       {vpc, oldID, func(r *run) { r.cloud.readError = errInvalid }},
	} {
		scenario(t, name, func(_ *testing.T, r *run) {
			r.approve(r.add(vpc, nil, r.own(vpc)))
			test.change(r)
			_, err := r.delete(test.urn, test.id)
			r.requireRefused(err, refusal.DeleteRefused)
		})
	}
}

func TestADeleteSucceedsWithoutTheProvider(t *testing.T) {
	for name, change := range map[string]func(r *run){
		"if the object is gone": func(r *run) { clear(r.cloud.objects) },
		"if the run has created the object again under the same ID": func(r *run) {
			r.Table.ChangeObject(keyOf(vpc, oldID), func(object *steps.Object) { object.Recreated = true })
		},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			r.approve(r.add(vpc, nil, r.own(vpc)))
			change(r)
			response, err := r.delete(vpc, oldID)
			require.NoError(t, err)
			require.NotNil(t, response)
			require.Empty(t, r.cloud.changes)
		})
	}
}
