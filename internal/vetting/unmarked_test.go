package vetting_test

import (
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

func TestAnAdoptedObjectThatPassedUnmarkedIsRefusedOnceItHasAnotherOwnersMarkers(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		a := r.put(r.addOwned(unchecked(), "a", ofType(customResource)), object{})
		r.begin(a)
		r.put(a, object{markers: ofOtherStack})
		time.Sleep(time.Minute)
		require.Equal(t, deleteRefused, r.delete(a))
	})
}

func TestAnUnmarkedObjectWithAnotherStacksURNIsRefused(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		a := r.put(r.add("a", func(s *records.State) { s.URN = resource.NewURN("prod", "shop", "", configMap, "a") }), object{})
		var err error
		require.NotPanics(t, func() { err = r.vet(a) })
		_ = requireRefusal(t, err, refusal.DeleteRefused)
	})
}
