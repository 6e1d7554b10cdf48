package refresh

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/diffs"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/steps"
)

// This file carries out the repairs that diff.go has had the engine plan.

// AsRecorded returns the answer to an Update that only repairs. That brings the object back to its record, so the record stays as it is.
// The provider's own answer would have the additions too, and the next run would then remove those.
func (r *Refresher) AsRecorded(repair steps.Repair) (*rpc.UpdateResponse, error) {
	// The outputs in the request will not do, since the engine unwraps secrets for a provider that does not take them.
	outputs, err := r.update.Stack.Keys.ForEngine(repair.State.Outputs)
	return &rpc.UpdateResponse{Properties: outputs, RefreshBeforeUpdate: repair.State.RefreshBeforeUpdate}, err
}

// ShowDrift changes the request of a repair, so that the provider sees the object as it is now. If the update is only a repair, the
// request also asks for what has been added to the object, since many providers write the whole object and would take that away.
func (r *Refresher) ShowDrift(ctx context.Context, p *provider.Instance, request *rpc.UpdateRequest, repair steps.Repair) error {
	u, urn, read := r.update, resource.URN(request.Urn), r.readOnce(p, repair.State)
	if !provider.IsFresh(read.ReadAt) {
		if again := r.read(ctx, p.Client, repair.State); again.err == nil {
			read = again
			u.Table.ChangeObject(recorded.KeyOf(repair.State), func(object *steps.Object) { object.LastRead = &again.Observation })
		}
	}
	if !repair.IsWholeUpdate {
		u.Table.Change(urn, func(row *steps.Row) { row.Drift.ShownLive = repair.Changed })
	}
	if read.live == nil {
		return nil
	}
	added := additionsToKeep(urn, request, read.live)
	request.Olds, request.OldInputs = withLiveValues(urn, request.Olds, request.OldInputs, read.live, repair.Changed)
	if !repair.IsWholeUpdate {
		return nil
	}
	request.Olds = withAdditions(request.Olds, added, nil)
	// What is only an output, such as tagsAll, is not asked for.
	maps.DeleteFunc(added.Fields, func(name string, _ *structpb.Value) bool { return !isInput(name, request, read.live) })
	request.OldInputs, request.News = withAdditions(request.OldInputs, added, request.Olds), withAdditions(request.News, added, request.Olds)
	return errors.Join(
		diffs.KeepIgnored(request.Olds, read.live.Properties, request.IgnoreChanges), diffs.KeepIgnored(request.News, read.live.Properties, request.IgnoreChanges),
	)
}

// KeepSecrets keeps the answer to an Update from storing, unencrypted, a secret that only the default refresh has found. One resource can
// read back what another wrote, as a bucket does its policy, and its provider does not know that to be a secret.
func (r *Refresher) KeepSecrets(ctx context.Context, urn resource.URN, outputs *structpb.Struct) {
	for _, name := range r.update.Table.Row(urn).Drift.ShownLive {
		if value := outputs.GetFields()[name]; value != nil {
			r.update.Report.Secrets.MakeSecret(ctx, &structpb.Struct{Fields: map[string]*structpb.Value{name: value}}, nil)
		}
	}
}

// CreateFailed follows a create that has failed and made nothing. It warns if that was to make up for an object that is gone.
func (r *Refresher) CreateFailed(urn resource.URN) {
	if u := r.update; slices.Contains(u.Table.Recreated(), urn) {
		u.Report.Warn("%s reads as gone, and could not be created again. Its record is kept. To go on without it, as stock Pulumi would, run: %s",
			urn, u.Advice().Command("up --refresh=false"))
	}
}
