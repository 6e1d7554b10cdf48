package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// If plunge took these runs for whole ones, it would expect them to delete every object, and the guard would refuse them.
func TestAVariableLimitsARunAsItsFlagDoes(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"a": res(queue), "b": res(queue), "c": res(queue)})
	destroy := []string{"destroy", "--yes", "--run-program", "--max-deletes", "1"}
	w.with("PULUMI_OPTION_TARGET=" + w.urn(queue, "a")).ok(destroy...)
	require.Equal(t, []string{"b-1", "c-1"}, w.ids())

	// A run with targets leaves an object that is gone, and says why. An empty variable gives it none.
	require.NoError(t, w.cloud.Remove(w.objects()["b-1"]))
	w.with("PULUMI_OPTION_TARGET=" + w.urn(queue, "b")).up().says("since this run has targets")
	w.with("PULUMI_OPTION_TARGET=").up()
	require.Equal(t, []string{"a-2", "b-2", "c-1"}, w.ids())
}
