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

// AsRecorded returns the recorded outputs, as the answer that the engine is to get to an Update that the program has
// not asked for. Such a repair brings the object back to its record, so the record stays as it is. The provider's own
// answer would put the additions in the record, and the next run would then remove them from the object.
func (r *Refresher) AsRecorded(repair steps.Repair) (*rpc.UpdateResponse, error) {
	// The outputs are taken from the state. Those in the Update's request may have lost their secret marks, since the
	// engine unwraps secrets for a provider that does not accept them.
	outputs, err := r.update.Stack.Keys.ForEngine(repair.State.Outputs)
	return &rpc.UpdateResponse{Properties: outputs, RefreshBeforeUpdate: repair.State.RefreshBeforeUpdate}, err
}

// PrepareRepair changes an Update's request in place, so that the old outputs and inputs have the live values of the
// properties that are to be put back. If the program itself asks for no change, the request also asks for the
// additions, and for the live values of what ignoreChanges names. Many providers write the whole object, and would
// otherwise undo those.
//
// If the refresh's read is more than a few seconds old, as after a prompt, the object is read again through the
// engine's own provider process. If that fails, the earlier read is used.
func (r *Refresher) PrepareRepair(ctx context.Context, p *provider.Instance, request *rpc.UpdateRequest, repair steps.Repair) error {
	u, urn, read := r.update, resource.URN(request.Urn), r.readOnce(p, repair.State)
	if !provider.IsFresh(read.ReadAt) {
		if again := r.read(ctx, p.Client, repair.State); again.err == nil {
			read = again
			u.Table.ChangeObject(recorded.KeyOf(repair.State), func(object *steps.Object) { object.LastRead = &again.Observation })
		}
	}
	if !repair.IsOnlyReason {
		u.Table.Change(urn, func(row *steps.Row) { row.Drift.ShownLive = repair.Changed })
	}
	if read.drifted == nil {
		return nil
	}
	added := additionsToKeep(urn, request, read.drifted)
	request.Olds, request.OldInputs = withLiveValues(urn, request.Olds, request.OldInputs, read.drifted, repair.Changed)
	if !repair.IsOnlyReason {
		return nil
	}
	request.Olds = withAdditions(request.Olds, added, nil)
	// What is only an output, such as tagsAll, is not asked for.
	maps.DeleteFunc(added.Fields, func(name string, _ *structpb.Value) bool { return !isInput(name, request, read.drifted) })
	request.OldInputs, request.News = withAdditions(request.OldInputs, added, request.Olds), withAdditions(request.News, added, request.Olds)
	return errors.Join(
		diffs.KeepIgnored(request.Olds, read.drifted.Properties, request.IgnoreChanges), diffs.KeepIgnored(request.News, read.drifted.Properties, request.IgnoreChanges),
	)
}

// KeepSecrets marks as secret, in place, each value in an Update's outputs that has one of the stack's secrets in it.
// It looks only at the properties whose live values [Refresher.PrepareRepair] has shown the provider, since the provider
// may return those and the engine would store them unencrypted. One resource can read back a secret that another wrote,
// as a bucket does its policy, and its provider does not know that to be a secret.
func (r *Refresher) KeepSecrets(ctx context.Context, urn resource.URN, outputs *structpb.Struct) {
	for _, name := range r.update.Table.Row(urn).Drift.ShownLive {
		if value := outputs.GetFields()[name]; value != nil {
			r.update.Report.Secrets.MakeSecret(ctx, &structpb.Struct{Fields: map[string]*structpb.Value{name: value}}, nil)
		}
	}
}

// CreateFailed is called after a Create that has failed and made nothing. If it was the refresh that asked for the
// create, it warns, and tells the user how to go on without the object.
func (r *Refresher) CreateFailed(urn resource.URN) {
	if u := r.update; slices.Contains(u.Table.Recreated(), urn) {
		u.Report.Warn("%s reads as gone, and could not be created again. Its record is kept. To go on without it, as stock Pulumi would, run: %s",
			urn, u.Advice().Command("up --refresh=false"))
	}
}
