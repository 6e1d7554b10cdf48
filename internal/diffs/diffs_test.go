package diffs

import (
	"testing"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
)

type kinds = map[string]rpc.PropertyDiff_Kind

// detailed returns the answer of a provider that gives only a detailed diff.
func detailed(changes kinds) *rpc.DiffResponse {
	diff := &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_SOME, HasDetailedDiff: true, DetailedDiff: map[string]*rpc.PropertyDiff{}}
	for path, kind := range changes {
		diff.DetailedDiff[path] = &rpc.PropertyDiff{Kind: kind}
	}
	return diff
}

// listed returns the answer of a provider that gives only the lists Diffs and Replaces.
func listed(changed []string, replaces ...string) *rpc.DiffResponse {
	return &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_SOME, Diffs: changed, Replaces: replaces}
}

// requireNames compares two lists in order, and takes nil and empty for the same.
func requireNames(t *testing.T, want, got []string) {
	t.Helper()
	if len(want) == 0 {
		require.Empty(t, got)
		return
	}
	require.Equal(t, want, got)
}

func TestADiffAsksForNothingAnUpdateOrAReplacement(t *testing.T) {
	for name, c := range map[string]struct {
		diff              *rpc.DiffResponse
		changes, replaces bool
	}{
		"no change":                        {diff: &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_NONE}},
		"the provider does not say":        {diff: &rpc.DiffResponse{}, changes: true},
		"a change that names no property":  {diff: listed(nil), changes: true},
		"a listed change":                  {diff: listed([]string{"size"}), changes: true},
		"a listed replacement":             {diff: listed(nil, "zone"), changes: true, replaces: true},
		"a replacement and nothing else":   {diff: &rpc.DiffResponse{Replaces: []string{"zone"}}, changes: true, replaces: true},
		"deleteBeforeReplace by itself":    {diff: &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_SOME, DeleteBeforeReplace: true}, changes: true},
		"an addition":                      {diff: detailed(kinds{"a": rpc.PropertyDiff_ADD}), changes: true},
		"an edit":                          {diff: detailed(kinds{"a": rpc.PropertyDiff_UPDATE}), changes: true},
		"a removal":                        {diff: detailed(kinds{"a": rpc.PropertyDiff_DELETE}), changes: true},
		"an addition that replaces":        {diff: detailed(kinds{"a": rpc.PropertyDiff_ADD_REPLACE}), changes: true, replaces: true},
		"an edit that replaces":            {diff: detailed(kinds{"a": rpc.PropertyDiff_UPDATE_REPLACE}), changes: true, replaces: true},
		"a removal that replaces":          {diff: detailed(kinds{"a": rpc.PropertyDiff_DELETE_REPLACE}), changes: true, replaces: true},
		"one of several changes replaces":  {diff: detailed(kinds{"a": rpc.PropertyDiff_UPDATE, "b.c": rpc.PropertyDiff_UPDATE_REPLACE}), changes: true, replaces: true},
		"a replacement at an invalid path": {diff: listed(nil, "rules[x"), changes: true, replaces: true},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.changes, HasChanges(c.diff), "HasChanges")
			require.Equal(t, c.replaces, Replaces(c.diff), "Replaces")
		})
	}
}

func TestReplacingInputsAreTheTopLevelNamesSortedAndWithoutRepeats(t *testing.T) {
	both := detailed(kinds{"zone": rpc.PropertyDiff_UPDATE_REPLACE, "disk.type": rpc.PropertyDiff_ADD_REPLACE, "size": rpc.PropertyDiff_UPDATE})
	both.Replaces = []string{"zone", "name"}
	for name, c := range map[string]struct {
		diff *rpc.DiffResponse
		want []string
	}{
		"an update":                  {diff: listed([]string{"size"})},
		"nested paths":               {listed(nil, `tags["a.b"]`, "rules[0].port", "disk.type", "rules[1]"), []string{"disk", "rules", "tags"}},
		"a list and a detailed diff": {both, []string{"disk", "name", "zone"}},
		// A caller takes an empty list to mean that the object can be updated in place.
		"an invalid path": {listed(nil, "rules[x"), []string{"rules"}},
	} {
		t.Run(name, func(t *testing.T) { requireNames(t, c.want, ReplacingInputs(c.diff)) })
	}
}

func TestAQuotedNameIsNotLeftOutOfTheReplacingInputs(t *testing.T) {
	names := ReplacingInputs(detailed(kinds{`["a.b"]`: rpc.PropertyDiff_UPDATE_REPLACE}))
	require.Len(t, names, 1)
	require.Contains(t, names[0], "a.b")
}

func TestChangedPropertiesAreTheTopLevelNamesFromEveryPartOfADiff(t *testing.T) {
	all := detailed(kinds{"disk.type": rpc.PropertyDiff_UPDATE, "size": rpc.PropertyDiff_UPDATE})
	all.Diffs, all.Replaces, all.Stables = []string{"tags", "size"}, []string{"name"}, []string{"arn"}
	for name, c := range map[string]struct {
		diff *rpc.DiffResponse
		want []string
	}{
		"no property":             {diff: listed(nil)},
		"every part":              {all, []string{"disk", "name", "size", "tags"}},
		"nested paths":            {listed([]string{`tags["a.b"]`, "rules[0].port", "rules[1]"}), []string{"rules", "tags"}},
		"a quoted name":           {detailed(kinds{`["a.b"].c`: rpc.PropertyDiff_ADD}), []string{"a.b"}},
		"empty and invalid paths": {listed([]string{"", "rules[x", "size"}), []string{"size"}},
	} {
		t.Run(name, func(t *testing.T) { requireNames(t, c.want, ChangedProperties(c.diff)) })
	}
}

func TestChangedAmongKeepsOnlyTheNamesThatAreInBoth(t *testing.T) {
	diff := listed([]string{"tags.env", "size"}, "name")
	require.Equal(t, []string{"name", "tags"}, ChangedAmong(diff, []string{"tags", "zone", "name"}))
	require.Empty(t, ChangedAmong(diff, []string{"env", "tag"}))
	require.Empty(t, ChangedAmong(diff, nil))
}

func TestForcingReplacementPicksTheChangesThatCannotBeMadeInPlace(t *testing.T) {
	changed := []string{"size", "tags", "zone"}
	update := detailed(kinds{"size": rpc.PropertyDiff_UPDATE, "tags.env": rpc.PropertyDiff_UPDATE, "other": rpc.PropertyDiff_UPDATE})
	for name, c := range map[string]struct {
		diff                   *rpc.DiffResponse
		replaceOnChanges, want []string
	}{
		"an update":                 {diff: update},
		"a listed replacement":      {diff: listed(changed, "zone"), want: []string{"zone"}},
		"a nested replacement":      {diff: detailed(kinds{"size": rpc.PropertyDiff_UPDATE, "tags.env": rpc.PropertyDiff_DELETE_REPLACE}), want: []string{"tags"}},
		"one cause is not a change": {diff: listed(changed, "zone", "other"), want: []string{"zone"}},
		"no cause is a change":      {diff: listed([]string{"size"}, "availabilityZone"), want: changed},
		"the cause cannot be read":  {diff: listed([]string{"size"}, "zone[x"), want: changed},

		"the option names a change":            {diff: update, replaceOnChanges: []string{"size"}, want: []string{"size"}},
		"the option names a nested change":     {diff: update, replaceOnChanges: []string{"tags.env"}, want: []string{"tags"}},
		"the option names a change's sibling":  {diff: update, replaceOnChanges: []string{"tags.team"}, want: []string{"tags"}},
		"the option is a wildcard":             {diff: update, replaceOnChanges: []string{"*"}, want: []string{"size", "tags"}},
		"the option names what the diff omits": {diff: update, replaceOnChanges: []string{"zone"}},
		"the option names another property":    {diff: update, replaceOnChanges: []string{"other"}},
		"the option names part of a name":      {diff: update, replaceOnChanges: []string{"tag"}},
		"the option has invalid paths too":     {diff: update, replaceOnChanges: []string{"", "tags[x", "size"}, want: []string{"size"}},
		"the option has nothing to match":      {diff: listed(nil), replaceOnChanges: []string{"*"}},
		"the option and the provider together": {diff: listed(changed, "zone"), replaceOnChanges: []string{"size"}, want: []string{"size", "zone"}},
	} {
		t.Run(name, func(t *testing.T) {
			requireNames(t, c.want, ForcingReplacement(c.diff, c.replaceOnChanges, changed))
		})
	}
}

// The engine gets the same diff afterwards, so it must still be as the provider gave it.
func TestReadingADiffDoesNotChangeIt(t *testing.T) {
	answer := func() *rpc.DiffResponse { return listed([]string{"zone", "size", "disk.type"}, "zone", "disk.type") }
	diff := answer()
	ReplacingInputs(diff)
	ChangedAmong(diff, []string{"zone"})
	ForcingReplacement(diff, []string{"*"}, []string{"size"})
	requireSame(t, answer(), diff)
}
