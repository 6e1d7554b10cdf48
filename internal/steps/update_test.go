package steps_test

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/marking"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/records"
)

type metadata = map[string]string

func commandWith(environment metadata) steps.Command {
	request := apitype.BeginUpdateRequest{UpdateKind: apitype.UpdateUpdate}
	request.Program.Metadata.Environment = environment
	return steps.CommandOf(request)
}

func TestTheKindOfACommandIsReadFromItsRequest(t *testing.T) {
	for name, c := range map[string]struct {
		kind                                   apitype.UpdateKind
		dryRun, isPreview, isDestroy, isImport bool
	}{
		"up":                       {kind: apitype.UpdateUpdate},
		"the preview of an up":     {kind: apitype.UpdateUpdate, dryRun: true, isPreview: true},
		"preview":                  {kind: apitype.PreviewUpdate, isPreview: true},
		"refresh":                  {kind: apitype.RefreshUpdate},
		"destroy":                  {kind: apitype.DestroyUpdate, isDestroy: true},
		"the preview of a destroy": {kind: apitype.DestroyUpdate, dryRun: true, isPreview: true, isDestroy: true},
		"import":                   {kind: apitype.ResourceImportUpdate, isImport: true},
		"stack import":             {kind: apitype.StackImportUpdate},
	} {
		t.Run(name, func(t *testing.T) {
			request := apitype.BeginUpdateRequest{UpdateKind: c.kind}
			request.Program.Options.DryRun, request.Program.Options.Parallel = c.dryRun, 4
			request.Program.Config = map[string]apitype.ConfigValue{"aws:region": {String: "eu-west-1"}}
			command := steps.CommandOf(request)
			require.Equal(t, steps.Command{Kind: c.kind, IsPreview: c.isPreview, Config: request.Program.Config}, command)
			require.Equal(t, c.isDestroy, command.IsDestroy())
			require.Equal(t, c.isImport, command.IsImport())
		})
	}
}

func TestTargetsAndExcludesMakeACommandPartial(t *testing.T) {
	for name, c := range map[string]struct {
		metadata                metadata
		hasTargets, hasExcludes bool
	}{
		"no flags":                  {},
		"--replace":                 {metadata: metadata{"pulumi.flag.replace": "set", "pulumi.flag.yes": "true"}},
		"--target":                  {metadata: metadata{"pulumi.flag.target": "set", "pulumi.flag.yes": "true"}, hasTargets: true},
		"--target-replace":          {metadata: metadata{"pulumi.flag.target-replace": "set"}, hasTargets: true},
		"--target-dependents=false": {metadata: metadata{"pulumi.flag.target-dependents": "false"}},
		"--target, no dependents":   {metadata: metadata{"pulumi.flag.target": "set", "pulumi.flag.target-dependents": "false"}, hasTargets: true},
		"--exclude":                 {metadata: metadata{"pulumi.flag.exclude": "set", "pulumi.flag.yes": "true"}, hasExcludes: true},
		"--exclude, no dependents":  {metadata: metadata{"pulumi.flag.exclude": "set", "pulumi.flag.exclude-dependents": "false"}, hasExcludes: true},
		"--exclude-protected":       {metadata: metadata{"pulumi.flag.exclude-protected": "true"}, hasExcludes: true},
		"--exclude-protected=false": {metadata: metadata{"pulumi.flag.exclude-protected": "false"}},
	} {
		t.Run(name, func(t *testing.T) {
			// The metadata is a map, and the answer must not depend on the order in which that is read.
			for range 50 {
				command := commandWith(c.metadata)
				require.Equal(t, c.hasTargets, command.HasTargets)
				require.Equal(t, c.hasExcludes, command.HasExcludes)
				require.Equal(t, c.hasTargets || c.hasExcludes, command.IsPartial())
			}
		})
	}
}

func TestContinueOnErrorFollowsTheCLIsOrderOfPrecedence(t *testing.T) {
	const (
		flag     = "pulumi.flag.continue-on-error"
		option   = "pulumi.env.PULUMI_OPTION_CONTINUE_ON_ERROR"
		variable = "pulumi.env.PULUMI_CONTINUE_ON_ERROR"
	)
	for name, c := range map[string]struct {
		metadata  metadata
		continues bool
	}{
		"nothing":                             {nil, false},
		"the flag":                            {metadata{flag: "true"}, true},
		"the option":                          {metadata{option: "true"}, true},
		"the variable":                        {metadata{variable: "true"}, true},
		"the variable is false":               {metadata{variable: "false"}, false},
		"the flag turns the variable off":     {metadata{flag: "false", variable: "true"}, false},
		"the flag overrules a false variable": {metadata{flag: "true", variable: "false"}, true},
		"the option turns the variable off":   {metadata{option: "false", variable: "true"}, false},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, c.continues, commandWith(c.metadata).ContinuesOnError) })
	}
}

func TestAFlagThatOnlyTheJobHasSeenOverrulesItsVariable(t *testing.T) {
	for variable, flag := range map[string]bool{"false": true, "true": false} {
		command := commandWith(metadata{"pulumi.env.PULUMI_OPTION_CONTINUE_ON_ERROR": variable})
		require.Equal(t, flag, command.With(protocol.Settings{ContinuesOnError: &flag}).ContinuesOnError)
		require.Equal(t, !flag, command.With(protocol.Settings{}).ContinuesOnError)
	}
}

func TestNotesAreSortedAndEachIsKeptOnce(t *testing.T) {
	var u steps.Update
	require.Empty(t, u.Notes())
	for _, name := range []string{"d", "b", "e", "a", "b", "c"} {
		u.Note("bound %s", name)
	}
	want := []string{"bound a", "bound b", "bound c", "bound d", "bound e"}
	require.Equal(t, want, u.Notes())
	require.Equal(t, want, u.Notes(), "an update reads its preview's notes again, after they have been shown")
}

func TestAResourceHasAStableNameOnlyIfPlungeNamedItsPresentObject(t *testing.T) {
	byPlunge := &records.Autoname{By: records.NamedByPlunge, Name: "orders-old"}
	naming := func(autoname records.Autoname, isKept bool) (naming marking.Naming) {
		naming.By, naming.Name, naming.Kept = autoname.By, autoname.Name, isKept
		return naming
	}
	for name, c := range map[string]struct {
		recorded *records.Autoname
		checked  marking.Naming
		want     string
	}{
		"nothing is known":                 {},
		"the record says so":               {recorded: byPlunge, want: "orders-old"},
		"the program named it":             {recorded: &records.Autoname{By: records.NamedByProgram, Name: "orders"}},
		"only its Check says so":           {checked: naming(*byPlunge, true), want: "orders-old"},
		"its replacement has another name": {recorded: byPlunge, checked: naming(records.Autoname{By: records.NamedByPlunge, Name: "orders-new"}, false), want: "orders-old"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUpdate(t, recordOf(orders, records.Ownership{Autoname: c.recorded}))
			u.Table.Change(orders, func(row *steps.Row) { row.Marking.Naming = c.checked })
			require.Equal(t, c.want, u.StableName(orders))
		})
	}
}

func TestFormerMarkersCountOnlyForTheResourceWhoseRecordListsThem(t *testing.T) {
	u := newUpdate(t, recordOf(orders, records.Ownership{Formerly: []resource.URN{queue("former")}, FormerStores: []string{otherStore}}))

	renamed := u.ExpectedMarkers(orders)
	require.Equal(t, "shop/dev", renamed.Stack)
	require.ElementsMatch(t, []resource.URN{orders, queue("former")}, renamed.URNs)
	require.Subset(t, renamed.Stores, []string{u.Stack.Store.ID(), otherStore})

	unrecorded := u.ExpectedMarkers(queue("new"))
	require.Equal(t, []resource.URN{queue("new")}, unrecorded.URNs)
	require.NotContains(t, unrecorded.Stores, otherStore)
}

func TestOnlyAParallelismThatTheUserHasChosenCounts(t *testing.T) {
	for name, chosen := range map[string]int{"pulumi.flag.parallel": 4, "pulumi.env.PULUMI_PARALLEL": 4, "pulumi.env.PULUMI_OPTION_PARALLEL": 4, "pulumi.flag.yes": 0} {
		var request apitype.BeginUpdateRequest
		request.Program.Options.Parallel, request.Program.Metadata.Environment = 4, map[string]string{name: "set"}
		require.Equal(t, chosen, steps.CommandOf(request).ChosenParallel, name)
	}
}
