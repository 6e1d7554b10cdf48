package access

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/records"
)

func TestGlobs(t *testing.T) {
	allowed, err := ParseStacks([]string{"shop/pr-*, organization/*/dev", "organization/prod"})
	require.NoError(t, err)
	for stack, want := range map[records.Stack]bool{
		{Project: "shop", Name: "pr-1"}: true, {Project: "blog", Name: "dev"}: true, {Project: "organization", Name: "prod"}: true,
		{Project: "shop", Name: "prod"}: false, {Project: "shop2", Name: "pr-1"}: false, {Project: "blog", Name: "dev2"}: false,
	} {
		require.Equal(t, want, allowed.Has(stack), stack)
	}
	for _, bad := range []string{"", ",", "*", "shop/", "acme/shop/dev", "shop/[a"} {
		_, err := ParseStacks([]string{bad})
		require.ErrorContains(t, err, "<project>/<stack>", bad)
	}
}

func TestWhichStacksAGrantReaches(t *testing.T) {
	rights := Rights{Level: Preview, Stacks: Stacks{"shop/*"}, Outputs: Stacks{"network/*"}, Within: Stacks{"*/dev"}}
	onlyOutputs := rights
	onlyOutputs.Level = Outputs
	for stack, want := range map[records.Stack][2]bool{
		{Project: "shop", Name: "dev"}: {true, true}, {Project: "network", Name: "dev"}: {false, true},
		{Project: "shop", Name: "prod"}: {}, {Project: "network", Name: "prod"}: {}, {Project: "blog", Name: "dev"}: {},
	} {
		require.Equal(t, want, [2]bool{rights.Opens(stack), rights.ReadsOutputs(stack)}, stack)
		require.Equal(t, [2]bool{false, want[1]}, [2]bool{onlyOutputs.Opens(stack), onlyOutputs.ReadsOutputs(stack)}, stack)
		require.False(t, Rights{Stacks: AllStacks}.ReadsOutputs(stack), "the zero level allows nothing")
	}
	require.ErrorContains(t, Everything.CheckRequest(Calls, "not-listed"), "has no level")
}
