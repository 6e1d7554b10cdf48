package twin

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/e2e/sandbox"
	"github.com/plunge-iac/plunge/e2e/secretwatch"
)

type obj = map[string]any

// These are short names for what nearly every scenario uses.
var (
	res    = sandbox.Resource
	secret = sandbox.Secret
)

// twin is a scenario in progress: the stack dev of the project shop, under stock Pulumi and under plunge.
type twin struct {
	t             *testing.T
	stock, plunge *side
	secrets       *secretwatch.Watch
	// programs is the text of every program so far. A name that stands in it, in double quotes, is not a generated one.
	programs string
	drift    drift
	// steps counts the commands and the changes from outside.
	steps int
	// differs is called for a step that has differences. It fails the test, unless the test has replaced it.
	differs func(differences []string, transcript string)
}

// newTwin calls each setup for each side, and makes the stack. One of the setups must give the side its cloud.
func newTwin(t *testing.T, setups ...func(*side)) *twin {
	t.Helper()
	tw := &twin{t: t, stock: newSide(t, true), plunge: newSide(t, false), secrets: secretwatch.New(sandbox.Passphrase), drift: drift{}}
	tw.differs = func(differences []string, transcript string) {
		t.Helper()
		t.Fatalf("step %d differs:\n  %s\n%s", tw.steps, strings.Join(differences, "\n  "), transcript)
	}
	if *useRelease {
		setups = append(setups, firstRelease)
		// A scenario may show several faults, so it goes on after the first.
		tw.differs = func(differences []string, transcript string) {
			t.Helper()
			t.Errorf("step %d differs:\n  %s\n%s", tw.steps, strings.Join(differences, "\n  "), transcript)
		}
	}
	if *useOldest {
		setups = slices.Insert(setups, 0, oldestCLI)
	}
	tw.program(obj{})
	for _, setup := range setups {
		tw.each(setup)
	}
	tw.prepare(append([]string{"stack", "init", "dev"}, tw.stock.initFlags...)...)
	tw.lookAtBoth()
	return tw
}

// firstRelease is a setup that runs plunge's side with the first release's binary.
func firstRelease(s *side) {
	if !s.isStock {
		s.cli = filepath.Join(rig.Release(s.t), "plunge")
	}
}

func (tw *twin) each(do func(*side)) {
	do(tw.stock)
	do(tw.plunge)
}

func urn(qualifiedType, name string) string {
	return "urn:pulumi:dev::shop::" + qualifiedType + "::" + name
}

// program writes Pulumi.yaml on both sides. top adds to its top level.
func (tw *twin) program(resources obj, top ...obj) {
	text := sandbox.Program(tw.t, "shop", resources, top...)
	tw.secrets.LearnFromProgram(parse[obj](tw.t, text))
	tw.write("Pulumi.yaml", text)
}

// write writes a file of the program on both sides.
func (tw *twin) write(name, content string) {
	tw.programs += content
	tw.each(func(s *side) { s.write(name, content) })
}

// results are how a command ended on each side.
type results struct{ stock, plunge result }

func (r results) transcript(args []string) string {
	return fmt.Sprintf("--- stock %q\n%s--- plunge %q\n%s", args, r.stock.all(), args, r.plunge.all())
}

func (tw *twin) onBoth(args ...string) results {
	tw.t.Helper()
	waitForStock := tw.stock.start(args...)
	plunge := tw.onPlunge(args...)
	return results{stock: waitForStock(), plunge: plunge}
}

// onPlunge runs a command under plunge alone. It fails the test if a secret shows in the output, the store or the home.
func (tw *twin) onPlunge(args ...string) result {
	tw.t.Helper()
	s := tw.plunge
	tw.secrets.LearnFromCommand(args)
	r := s.start(args...)()
	leaks := tw.secrets.Leaks(args, r.stdout, r.stderr, sandbox.FilesByPath(tw.t, s.store, s.home, s.env["TMPDIR"]))
	require.Empty(tw.t, leaks, "secrets in the clear after %q:\n%s", args, r.all())
	return r
}

// prepare runs a command that changes no object, such as `config set`. It must succeed on both sides.
func (tw *twin) prepare(args ...string) {
	tw.t.Helper()
	r := tw.onBoth(args...)
	require.True(tw.t, r.stock.code == 0 && r.plunge.code == 0, "a command failed:\n%s", r.transcript(args))
}

// lookAtBoth brings each side's knowledge of its cloud up to date, and returns stock's view.
func (tw *twin) lookAtBoth() view {
	stock := tw.stock.view(tw.stock.look(tw.steps), tw.programs)
	tw.plunge.view(tw.plunge.look(tw.steps), tw.programs)
	return stock
}

// outside makes the same change in each side's cloud, as someone would by hand.
func (tw *twin) outside(change func(*side)) {
	tw.t.Helper()
	before := tw.lookAtBoth()
	tw.steps++
	tw.each(change)
	after := tw.lookAtBoth()
	tw.drift.note(before, after)
}

// loseState empties both backends, and makes the stack again.
func (tw *twin) loseState() {
	tw.t.Helper()
	tw.each(func(s *side) { require.NoError(tw.t, os.RemoveAll(filepath.Join(s.store, ".pulumi"))) })
	tw.prepare("stack", "init", "dev")
}

// What a step may say among its arguments.
type (
	// repairs says that plunge puts back all that was changed or removed from outside at a path of the view, such as
	// "jobs" or "jobs/tags/team". That difference is then allowed, and required, for as long as stock leaves the drift.
	repairs string
	// binds says that the resource of that name takes up its former object under plunge, where stock makes a second one.
	binds string
	// refused says that plunge refuses the command with the error of that name, and changes no object.
	// Stock does not run the command, so that the two sides stay alike.
	refused string
	// outcome is one of the constants below.
	outcome int
)

const (
	// fails says that the command fails on both sides. Without it or mayFail, the command must succeed under stock.
	fails outcome = iota
	// mayFail says that the command may fail, if it does so on both sides.
	mayFail
	// leavesDrift says that the next preview is empty under stock, while under plunge it proposes to repair drift.
	leavesDrift
	// noNextPreview saves the time of the next preview. It is for the steps that only set the scene.
	noNextPreview
)

// expectations are a step's arguments that are not part of its command.
type expectations []any

func (e expectations) has(o outcome) bool { return slices.Contains(e, any(o)) }

func allOf[T any](values []any) (found []T) {
	for _, value := range values {
		if typed, ok := value.(T); ok {
			found = append(found, typed)
		}
	}
	return found
}

func (tw *twin) up(args ...any) results {
	tw.t.Helper()
	return tw.step(append([]any{"up", "--yes"}, args...)...)
}

func (tw *twin) destroy(args ...any) {
	tw.t.Helper()
	tw.step(append([]any{"destroy", "--yes"}, args...)...)
}

// step runs a command on both sides, and compares them. Its strings are the command, and the rest are expectations.
func (tw *twin) step(arguments ...any) results {
	tw.t.Helper()
	args, expected := allOf[string](arguments), expectations(arguments)
	if names := allOf[refused](expected); len(names) > 0 {
		return tw.refusedStep(args, string(names[0]))
	}
	tw.steps++
	r := tw.onBoth(args...)
	if !expected.has(mayFail) {
		require.Equal(tw.t, expected.has(fails), r.stock.code != 0, "whether step %d fails under stock\n%s", tw.steps, r.transcript(args))
	}
	var differences []string
	if r.stock.code != r.plunge.code {
		differences = append(differences, fmt.Sprintf("exit code: stock has %d, and plunge has %d", r.stock.code, r.plunge.code))
	}
	differences = append(differences, tw.compareObjects(expected)...)
	transcript := r.transcript(args)
	if len(differences) == 0 && !expected.has(noNextPreview) && args[0] != "preview" {
		differences, transcript = tw.compareNextPreview(expected, transcript)
	}
	if len(differences) > 0 {
		tw.differs(differences, transcript)
	}
	return r
}

func (tw *twin) refusedStep(args []string, name string) results {
	tw.t.Helper()
	before := tw.plunge.cloud.objects()
	r := results{plunge: tw.onPlunge(args...)}
	require.Contains(tw.t, r.plunge.stderr, "plunge: "+name+": ", "%s", r.plunge.stdout)
	require.Equal(tw.t, 42, r.plunge.code, "%s", r.plunge.all())
	require.ElementsMatch(tw.t, before, tw.plunge.cloud.objects(), "a refused command has changed an object\n%s", r.plunge.all())
	return r
}

func (tw *twin) compareObjects(expected expectations) (differences []string) {
	tw.t.Helper()
	for _, path := range allOf[repairs](expected) {
		require.True(tw.t, tw.drift.expectRepair(string(path)), "nothing at %s was changed from outside", path)
	}
	stockOutputs, plungeOutputs := tw.stock.look(tw.steps), tw.plunge.look(tw.steps)
	tw.allowDeletingFirst()
	for _, name := range allOf[binds](expected) {
		if !tw.allowBinding(string(name)) {
			differences = append(differences, string(name)+": plunge should have bound the former object, where stock makes a second one")
		}
	}
	return append(differences, tw.drift.differences(tw.stock.view(stockOutputs, tw.programs), tw.plunge.view(plungeOutputs, tw.programs))...)
}

// allowBinding has the object that plunge has bound stand for stock's second one, and excuses stock's first.
func (tw *twin) allowBinding(resource string) bool {
	bound, second := tw.plunge.history.heldBy(resource), tw.stock.history.heldBy(resource)
	if bound == nil || second == nil || second.step != tw.steps {
		return false
	}
	for _, first := range tw.stock.history {
		if first.live && !first.held && !first.excused && first.holder == resource && first.step == bound.step {
			first.excused, bound.step = true, second.step
			return true
		}
	}
	return false
}

// allowDeletingFirst excuses each replaced object that still awaits deletion under stock, as it may after --exclude,
// if plunge has deleted its counterpart first and has passed the name on.
func (tw *twin) allowDeletingFirst() {
	for _, old := range tw.stock.history {
		resource, awaits := strings.CutSuffix(old.holder, awaitingDeletion)
		successor := tw.plunge.history.heldBy(resource)
		if !awaits || !old.live || successor == nil {
			continue
		}
		for _, deleted := range tw.plunge.history {
			old.excused = old.excused || !deleted.live && deleted.holder == resource && deleted.step == old.step && deleted.id == successor.id
		}
	}
}

// stockHasYetToDelete reports whether stock's next preview has the delete of such an object.
func (tw *twin) stockHasYetToDelete() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(tw.stock.history)), func(old *sighting) bool {
		return old.live && old.excused && strings.HasSuffix(old.holder, awaitingDeletion)
	})
}

func (tw *twin) compareNextPreview(expected expectations, transcript string) ([]string, string) {
	tw.t.Helper()
	args := []string{"preview", "--json"}
	r := tw.onBoth(args...)
	stock, plunge := tw.verdict(r.stock), tw.verdict(r.plunge)
	if tw.stockHasYetToDelete() && stock == "has changes" && plunge == "is empty" {
		return nil, transcript
	}
	if expected.has(leavesDrift) && stock == "is empty" && plunge == "has changes" || !expected.has(leavesDrift) && stock == plunge {
		return nil, transcript
	}
	return []string{fmt.Sprintf("the next preview: stock's %s, and plunge's %s", stock, plunge)}, transcript + r.transcript(args)
}

func (tw *twin) verdict(preview result) string {
	if preview.code != 0 {
		return fmt.Sprintf("exits %d", preview.code)
	}
	for op := range parse[struct{ ChangeSummary map[apitype.OpType]int }](tw.t, preview.stdout).ChangeSummary {
		// These are the operations that --expect-no-changes accepts.
		if !slices.Contains([]apitype.OpType{apitype.OpSame, apitype.OpRead, apitype.OpReadDiscard, apitype.OpReadReplacement}, op) {
			return "has changes"
		}
	}
	return "is empty"
}
