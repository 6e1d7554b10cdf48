package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/sandbox"
)

// Other pipelines go on while one has results that it could not store. Its next `up` must not need a person, unless its file
// has an object that no run has recorded.
func TestSavedResultsThatOtherRunsHaveOvertaken(t *testing.T) {
	t.Parallel()
	network := func(zone, value string) obj { return obj{"a": res(vpc, obj{"zone": zone, "value": value})} }
	loseStore := func(w *world, method string) {
		moved := w.loseTheStore(hold(method, "a"))
		require.NoError(w.t, os.Rename(moved, filepath.Join(sandbox.Mkdir(w.t, w.home, ".plunge/unstored"), "saved.json")))
	}
	loseDaemon := func(w *world, method string) {
		d := w.plunged()
		run := w.through(d).inside(hold(method, "a"), "up")
		d.signal(syscall.SIGKILL)
		d.wait()
		run.await("calls in flight")
		w.faults()
		run.wait().fails()
		w.expireLeases()
	}
	for name, c := range map[string]struct {
		before, failed obj
		lose           func(w *world, method string)
		method         string
		// meanwhile are the programs that another machine deploys, and ids the objects at the end.
		meanwhile []obj
		ids       []string
	}{
		"updated again":                          {network("1", "old"), network("1", "saved"), loseStore, "Update", []obj{network("1", "later")}, []string{"a-1"}},
		"bound":                                  {network("1", ""), network("2", ""), loseStore, "Create", []obj{network("2", "")}, []string{"a-2"}},
		"bound and deleted":                      {obj{}, network("1", ""), loseStore, "Create", []obj{network("1", ""), {}}, nil},
		"bound and replaced, from a lost daemon": {obj{}, network("1", ""), loseDaemon, "Create", []obj{network("1", ""), network("2", "")}, []string{"a-2"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := deployed(t, c.before)
			w.program(c.failed)
			c.lose(w, c.method)
			other := w.elsewhere("other", obj{})
			for _, program := range c.meanwhile {
				other.program(program)
				other.up()
				w.program(program)
			}
			next := w.up("--expect-no-changes").says("recovered")
			if name != "bound" {
				next.says("skipped the saved result of urn:")
			}
			require.Equal(t, c.ids, w.ids())
			w.requireOneObjectEach(len(c.ids))
		})
	}
	t.Run("created a second time", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t)
		// Nothing can find an object of this type, so the other run makes its own.
		program := obj{"a": res(policy)}
		w.program(program)
		loseStore(w, "Create")
		w.elsewhere("other", program).up()
		w.plunge("up", "--yes").refused("RecoveryRefusedError").says("id a-1", "id a-2")
		w.endOrphanedLanguageHost()
	})
}
