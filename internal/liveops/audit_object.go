package liveops

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/owners"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// examine reads one state's object, and returns its entry in the report. It looks for drift only if the object exists, is
// this resource's, and is not waiting to be deleted.
func (a *audit) examine(ctx context.Context, record *records.Record, state *records.State) report.Object {
	object := report.Object{URN: record.URN, Type: string(state.Type), ID: string(state.ID), PendingDelete: state.Delete}
	inputs, inputsErr := a.stack.Keys.WithSecrets(state.Inputs)
	outputs, outputsErr := a.stack.Keys.WithSecrets(state.Outputs)
	p, err := a.providers.of(state)
	var live *rpc.ReadResponse
	if err = cmp.Or(inputsErr, outputsErr, err); err == nil {
		live, err = readState(ctx, a.stack.Keys, p, state)
	}
	if err != nil {
		return unknown(object, err)
	}

	seen := provider.Observe(state.URN, live)
	if seen.Gone && markers.InFamily(state.Type) && markers.FamilyOf(state.Type).Expires(state.Type, inputs) {
		object.State, object.Detail = report.InSync, "it has removed itself, as its inputs ask"
		return object
	}
	if object.State, object.Detail = a.judge(ctx, p, record, state, seen); object.State != report.InSync {
		object.Markers = seen.Markers
		return object
	}
	if state.Delete {
		return object
	}
	comparison := report.Comparison{
		Inputs: report.Sides{Recorded: inputs, Live: cmp.Or(live.Inputs, inputs)}, Outputs: report.Sides{Recorded: outputs, Live: live.Properties},
		Ignored: state.IgnoreChanges, SecretOutputs: state.AdditionalSecretOutputs,
	}
	// If the object is exactly as recorded, there is no need to call the provider's Diff.
	if !comparison.Differs() {
		return object
	}
	// A secret that was changed outside Pulumi is in no record, so its new value has to be registered for masking too.
	a.stack.Store.Report.Secrets.IncludeProperties(live.Inputs, live.Properties)
	comparison.Secrets = a.stack.Store.Report.Secrets.Mask(ctx)
	if object.Properties, err = findDrift(ctx, p, state, live.Id, comparison); err != nil {
		return unknown(object, err)
	}
	if len(object.Properties) > 0 {
		object.State = report.Drifted
	}
	return object
}

// unknown returns the entry of an object that could not be examined. If a plugin is missing, the command that installs it
// moves from the detail to a remedy, where the report does not break it across lines.
func unknown(object report.Object, why error) report.Object {
	object.State, object.Detail = report.Unknown, provider.Message(why)
	if missing, ok := errors.AsType[*protocol.MissingPlugin](why); ok {
		object.Detail = strings.TrimSuffix(object.Detail, missing.Error()) + missing.Cause
		object.Remedies = []report.Remedy{{Purpose: "Or, to install it", Command: missing.Install}}
	}
	return object
}

// judge decides whether an object exists and belongs to its record, by the rules that plunge applies before a delete. It
// returns InSync if so, without looking for drift. The string is the entry's detail.
func (a *audit) judge(ctx context.Context, p *provider.Instance, record *records.Record, state *records.State, seen provider.Observation) (report.State, string) {
	rules, ownership := a.stack.Owners(), *record.Ownership
	object := rules.Expect(ownership, record.URN)
	object.Gone, object.Markers = seen.Gone, seen.Markers
	describe := func() (markers.Type, error) { return p.DescribeType(ctx, state.Type, p.Client) }
	switch verdict := deletevet.Judge(object); {
	case verdict.Action == deletevet.Forget:
		return report.Gone, ""
	case verdict.Action == deletevet.Delete && !object.RecordOwned && !seen.Markers.OfStack(object.Stack):
		return report.InSync, "its marker still names the stack that it was in before; `plunge claim --all` or the next `up` rewrites it"
	case verdict.Action == deletevet.Delete, rules.NoMarkers, rules.IsRecordOwned(state, ownership, describe), owners.IsExcused(state, ownership, object, describe):
		return report.InSync, ""
	case deletevet.OtherOwner(object) != "":
		return report.OtherOwner, deletevet.OtherOwner(object)
	default:
		return report.Unmarked, verdict.Why
	}
}

// findDrift returns the properties that have drifted. As a refresh does, it asks the provider for the diff from the live
// object back to the recorded inputs. So a change in an output that only the cloud sets, such as a status, is not drift.
func findDrift(ctx context.Context, p *provider.Instance, state *records.State, liveID string, c report.Comparison) ([]report.Property, error) {
	client, err := p.Client()
	if err != nil {
		return nil, err
	}
	diff, err := client.Diff(ctx, &rpc.DiffRequest{
		Id: liveID, Urn: string(state.URN), Name: state.URN.Name(), Type: string(state.Type), IgnoreChanges: state.IgnoreChanges,
		OldInputs: p.Sendable(c.Inputs.Live), Olds: p.Sendable(c.Outputs.Live), News: p.Sendable(c.Inputs.Recorded),
	})
	if status.Code(err) == codes.Unimplemented {
		diff = &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_UNKNOWN}
	} else if err != nil {
		return nil, errors.New("compare it with its record: " + provider.Message(err))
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
		add("To put back what the program says", a.stack.Advice().Command("up --refresh --target", urn))
		add("Or to record what is live, and then change the program to match", a.stack.Advice().Command("refresh --target", urn))
	case report.Gone:
		if !one.PendingDelete {
			add("To create it again", a.stack.Advice().Command("up --refresh --target", urn))
		}
		add("To record that it is gone", a.stack.Advice().Command("refresh --target", urn))
	case report.Unmarked:
		add("To mark it", a.stack.Advice().ClaimCommand(one.URN, one.Markers))
	case report.OtherOwner:
		add("If it is this resource's, to take it over", a.stack.Advice().ClaimCommand(one.URN, a.spelledOut(ctx, one.Markers)))
		add("If not, to drop the record and leave the object", a.stack.Advice().DropCommand(one.URN))
	case report.Orphan:
		var providerToName resource.URN
		if a.index.HasOtherProvider(one.foundBy) {
			providerToName = one.foundBy
		}
		add("To take the markers off, and leave it", a.stack.Advice().ReleaseCommand(one.URN, one.ID, nil, providerToName))
		// The orphan can become a resource's object only if that resource has none. `up` binds it: it takes the orphan in
		// place of creating an object.
		if one.record == nil || len(one.record.States) == 0 {
			add("Or, if the program has its resource, to bind it", a.stack.Advice().Command("up"))
			add("Or to import it", a.stack.Advice().ImportCommand(one.URN, one.ID))
		}
	case report.InSync, report.Changing, report.Unknown:
	}
	return remedies
}

// spelledOut returns the markers with the stack's name in place of its digest, if the store has a stack with that digest.
// Markers that are labels hold only digests, and a name is clearer in a suggested command.
func (a *audit) spelledOut(ctx context.Context, tags markers.Tags) markers.Tags {
	if strings.Contains(tags.Stack(), "/") {
		return tags
	}
	// If the stacks cannot be listed the digest stays, which the command accepts too.
	names, _ := a.stack.Store.List(ctx, "")
	for _, stack := range names {
		if tags.OfStack(stack.String()) {
			return markers.Tags{markers.StackKey: stack.String(), markers.URNKey: tags.URN()}.WithStore(tags.Store())
		}
	}
	return tags
}
