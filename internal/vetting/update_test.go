package vetting_test

import (
	"context"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/internal/vetting"
	"github.com/plunge-iac/plunge/records"
)

// planUpdate fills in the row of a resource that is to be updated from a state, and returns the engine's request.
func (r *run) planUpdate(urn resource.URN, old *records.State) *rpc.UpdateRequest {
	r.Table.Change(urn, func(row *steps.Row) {
		row.Marking.Guarded = true
		if !r.Command.IsPreview {
			row.Begun = &steps.Begun{Olds: []*records.State{old}, Expected: r.Stack.Owners().Expect(r.Start.Ownership(old.URN), urn, old.URN)}
		}
	})
	olds := &structpb.Struct{Fields: map[string]*structpb.Value{"value": structpb.NewStringValue("recorded")}}
	return &rpc.UpdateRequest{Urn: string(urn), Id: string(old.ID), Olds: olds}
}

func TestAnUpdateAndItsPreviewRefuseToWriteOverAnotherOwnersMarkers(t *testing.T) {
	for name, c := range map[string]struct {
		live object
		// says is empty if the update may go ahead.
		says string
	}{
		"its own":          {object{markers: ownMarkers}, ""},
		"no markers":       {object{}, ""},
		"half a marker":    {object{markers: halfOfTheOwn}, ""},
		"gone":             {object{gone: true}, ""},
		"unreadable":       {object{err: errDenied}, "access denied"},
		"another resource": {object{markers: ofOtherResource}, "--from shop/dev"},
		"another stack":    {object{markers: ofOtherStack}, "--from " + ofOtherStack.Stack()},
		"another store":    {object{markers: ofOtherStore}, "plunge login"},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			a := r.put(r.add("a"), c.live)
			r.Command.IsPreview = true
			vetting.ReadForPreview(t.Context(), r.Update, r.main, r.planUpdate(a.URN, a))
			previewed := vetting.PlannedUpdate(r.Update, a.URN, a, true)
			r.Command.IsPreview = false
			_, err := vetting.BeforeUpdate(t.Context(), r.Update, r.main, r.planUpdate(a.URN, a))
			if c.says == "" {
				require.Nil(t, previewed)
				require.NoError(t, err)
				return
			}
			require.Equal(t, previewed, requireRefusal(t, err, refusal.OverwriteRefused))
			require.ErrorContains(t, err, c.says)
		})
	}
}

func TestAnUpdateReadsItsObjectUnlessARefreshJustHas(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		// The resource is being renamed, so the refresh knew it under another URN.
		a := r.put(r.add("a"), object{markers: ownMarkers, outputs: map[string]any{"value": "live"}})
		request := r.planUpdate(urnOf("renamed"), a)
		r.refreshed(a, ofOtherStack)
		_, err := vetting.BeforeUpdate(t.Context(), r.Update, r.main, request)
		_ = requireRefusal(t, err, refusal.OverwriteRefused)
		require.Zero(t, r.cloud.reads)

		time.Sleep(stale)
		live, err := vetting.BeforeUpdate(t.Context(), r.Update, r.main, request)
		require.NoError(t, err)
		require.Equal(t, "live", props.Text(live.Properties, "value"))
	})
}

func TestAPreviewGoesByTheRefreshsReadEvenAfterARename(t *testing.T) {
	for _, name := range []string{"a", "renamed"} {
		scenario(t, name, func(t *testing.T, r *run) {
			r.Command.IsPreview = true
			a := r.add("a")
			r.refreshed(a, ownMarkers)
			vetting.ReadForPreview(t.Context(), r.Update, r.main, r.planUpdate(urnOf(name), a))
			require.Zero(t, r.cloud.reads)
			require.Nil(t, vetting.PlannedUpdate(r.Update, urnOf(name), a, true))
			r.refreshed(a, ofOtherStack)
			_ = requireRefusal(t, vetting.PlannedUpdate(r.Update, urnOf(name), a, true), refusal.OverwriteRefused)
		})
	}
}

func TestAPreviewOnlyWarnsOfAnUpdateThatMayComeOfAnUnknownInput(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		r.Command.IsPreview = true
		a := r.put(r.add("a"), object{markers: ofOtherStack})
		vetting.ReadForPreview(t.Context(), r.Update, r.main, r.planUpdate(a.URN, a))
		require.NotNil(t, vetting.PlannedUpdate(r.Update, a.URN, a, false), "no input is unknown")
		r.Table.Change(a.URN, func(row *steps.Row) { row.HasUnknownInput = true })
		require.NotNil(t, vetting.PlannedUpdate(r.Update, a.URN, a, true), "a known input has changed too")
		require.Empty(t, r.warnings())
		require.Nil(t, vetting.PlannedUpdate(r.Update, a.URN, a, false))
		require.Contains(t, r.warnings(), "may need an update")
	})
}

func TestAPreviewDoesNotCheckTheUpdateOfARecordOwnedObject(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		r.Command.IsPreview = true
		a := r.add("a", ofType(helmRelease))
		vetting.ReadForPreview(t.Context(), r.Update, r.main, &rpc.UpdateRequest{Urn: string(a.URN), Id: "a"})
		require.Zero(t, r.cloud.reads)
		r.refreshed(a, ofOtherStack)
		require.Nil(t, vetting.PlannedUpdate(r.Update, a.URN, a, true))
	})
}

func TestACancelledReadDoesNotRefuseAPreview(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		r.Command.IsPreview = true
		a := r.add("a")
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		vetting.ReadForPreview(ctx, r.Update, r.main, r.planUpdate(a.URN, a))
		require.Nil(t, vetting.PlannedUpdate(r.Update, a.URN, a, true))
	})
}
