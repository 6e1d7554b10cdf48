package run

import (
	"cmp"
	"context"
	"errors"
	"strings"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// examine reads one state's object. Whose it is comes before whether it has drifted.
func (a *audit) examine(ctx context.Context, record *records.Record, state *records.State) report.Object {
	object := report.Object{URN: record.URN, Type: string(state.Type), ID: string(state.ID), PendingDelete: state.Delete}
	inputs, inputsErr := a.withSecrets(state.Inputs)
	outputs, outputsErr := a.withSecrets(state.Outputs)
	p, err := a.providerOf(state)
	var live *rpc.ReadResponse
	if err = cmp.Or(inputsErr, outputsErr, err); err == nil {
		live, err = a.read(ctx, p, state)
	}
	if err != nil {
		return unknown(object, err.Error())
	}

	seen := readResultOf(state.URN, live)
	if seen.gone && markers.InFamily(state.Type) && markers.FamilyOf(state.Type).Expires(state.Type, inputs) {
		object.State, object.Detail = report.InSync, "it has removed itself, as its inputs ask"
		return object
	}
	if object.State, object.Detail = a.judge(ctx, p, record, state, seen); object.State != report.InSync {
		object.Markers = seen.markers
		return object
	}
	if state.Delete {
		return object
	}
	comparison := report.Comparison{
		Inputs: report.Sides{Recorded: inputs, Live: cmp.Or(live.Inputs, inputs)}, Outputs: report.Sides{Recorded: outputs, Live: live.Properties},
		Ignored: state.IgnoreChanges, SecretOutputs: state.AdditionalSecretOutputs,
	}
	// An object that is just as recorded costs no further call.
	if !comparison.Differs() {
		return object
	}
	// A secret that was changed from outside is known only from the read.
	a.session.secrets.includeProperties(live.Inputs, live.Properties)
	comparison.Secrets = a.session.secrets.current(ctx)
	if object.Properties, err = p.drift(ctx, state, live.Id, comparison); err != nil {
		return unknown(object, err.Error())
	}
	if len(object.Properties) > 0 {
		object.State = report.Drifted
	}
	return object
}

// unknown sets apart the command in the error of a missing plugin, so that it is not folded.
func unknown(object report.Object, why string) report.Object {
	object.State, object.Detail = report.Unknown, why
	if cause, command, ok := strings.Cut(why, ", or install it with: "); ok {
		object.Detail, object.Remedies = cause, []report.Remedy{{Purpose: "Or, to install it", Command: command}}
	}
	return object
}

// judge says whether an object is there and is its record's, as the vetting of a delete would.
func (a *audit) judge(ctx context.Context, p *Provider, record *records.Record, state *records.State, seen readResult) (report.State, string) {
	object := a.claimTo(*record.Ownership, record.URN)
	object.Gone, object.Markers = seen.gone, seen.markers
	suspected := &deleteCandidate{state: state, ownership: *record.Ownership, provider: p, connect: p.liveClient, object: object}
	switch verdict := deletevet.Judge(object); {
	case verdict.Action == deletevet.Forget:
		return report.Gone, ""
	case verdict.Action == deletevet.Delete, a.session.settings.NoMarkers, a.isRecordOwned(ctx, suspected), suspected.needsNoMarkers(ctx):
		return report.InSync, ""
	case deletevet.OtherOwner(object) != "":
		return report.OtherOwner, deletevet.OtherOwner(object)
	default:
		return report.Unmarked, verdict.Why
	}
}

// drift asks what a refresh would: the diff from the live object back to the recorded inputs. Outputs that
// only the cloud sets, such as a status, are no part of that.
func (p *Provider) drift(ctx context.Context, state *records.State, liveID string, c report.Comparison) ([]report.Property, error) {
	client, err := p.liveClient()
	if err != nil {
		return nil, err
	}
	diff, err := client.Diff(ctx, &rpc.DiffRequest{
		Id: liveID, Urn: string(state.URN), Name: state.URN.Name(), Type: string(state.Type), IgnoreChanges: state.IgnoreChanges,
		OldInputs: p.sendable(c.Inputs.Live), Olds: p.sendable(c.Outputs.Live), News: p.sendable(c.Inputs.Recorded),
	})
	if status.Code(err) == codes.Unimplemented {
		diff = &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_UNKNOWN}
	} else if err != nil {
		return nil, errors.New("compare it with its record: " + describe(err))
	}
	return c.Drift(diff), nil
}

// remediesFor lists the commands that resolve a finding, of which the user has to choose one.
func (a *audit) remediesFor(ctx context.Context, one *audited) (remedies []report.Remedy) {
	add := func(purpose, command string) {
		remedies = append(remedies, report.Remedy{Purpose: purpose, Command: command})
	}
	urn := refusal.Quoted(string(one.URN))
	switch one.State {
	case report.Drifted:
		add("To put back what the program says", a.command("up --refresh --target", urn))
		add("Or to record what is live, and then change the program to match", a.command("refresh --target", urn))
	case report.Gone:
		if !one.PendingDelete {
			add("To create it again", a.command("up --refresh --target", urn))
		}
		add("To record that it is gone", a.command("refresh --target", urn))
	case report.Unmarked:
		add("To mark it", a.takeCommand(one.URN, one.Markers))
	case report.OtherOwner:
		add("If it is this resource's, to take it over", a.takeCommand(one.URN, a.spelledOut(ctx, one.Markers)))
		add("If not, to drop the record and leave the object", a.dropCommand(one.URN))
	case report.Orphan:
		add("To take the markers off, and leave it", a.freeCommand(one.URN, one.ID, nil, a.ifAmbiguous(a.holds, one.foundBy)))
		// A resource that has its object takes no other.
		if one.record == nil || len(one.record.States) == 0 {
			add("Or, if the program has its resource, to bind it", a.command("up"))
			add("Or to import it", a.importCommand(one.URN, one.ID))
		}
	case report.InSync, report.Changing, report.Unknown:
	}
	return remedies
}

// spelledOut puts a stack's name in place of its digest, if the store has that stack.
func (a *audit) spelledOut(ctx context.Context, tags markers.Tags) markers.Tags {
	if strings.Contains(tags.Stack(), "/") {
		return tags
	}
	// Without them, the digest itself will do.
	stacks, _ := a.session.backend.Stacks(ctx, "")
	for _, stack := range stacks {
		if a.session.overseer.Serves(stack) && tags.OfStack(stack.String()) {
			return markers.Tags{markers.StackKey: stack.String(), markers.URNKey: tags.URN()}.WithStore(tags.Store())
		}
	}
	return tags
}
