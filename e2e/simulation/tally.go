package simulation

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
)

// tally counts what has happened, by a group's title and a name.
type tally map[string]map[string]int

// The groups, in the order in which they are printed.
const (
	countGroup   = "In all"
	faultGroup   = "Faults"
	commandGroup = "Racing commands that succeeded"
	optionGroup  = "What the racing commands had"
	resultGroup  = "How the racing commands ended"
	branchGroup  = "Branches of the protocol"
	adviceGroup  = "What the user had to do afterwards"
)

func (t tally) add(group, name string, count int) {
	if t[group] == nil {
		t[group] = map[string]int{}
	}
	t[group][name] += count
}

func (t tally) addAll(other tally) {
	for group, counts := range other {
		for name, count := range counts {
			t.add(group, name, count)
		}
	}
}

// has reports whether anything of that name has happened, in any group.
func (t tally) has(name string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(t)), func(counts map[string]int) bool { return counts[name] > 0 })
}

// print lists each group, with the rarest last.
func (t tally) print(out io.Writer) {
	for _, group := range []string{countGroup, faultGroup, optionGroup, commandGroup, resultGroup, branchGroup, adviceGroup} {
		counts := t[group]
		fmt.Fprintf(out, "\n%s:\n", group)
		for _, name := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) }) {
			fmt.Fprintf(out, "%12d  %s\n", counts[name], name)
		}
	}
}

// reach counts something. It needs the mutex.
func (w *world) reach(group, name string) { w.reached.add(group, name, 1) }

// options says which of the flags and circumstances that are counted a command has.
func (c *command) options() map[string]bool {
	return map[string]bool{
		"--target": c.target != 0 && c.program.urnOf(c.at.stack, c.target) != "", "--continue-on-error": c.continuesOnError, "--refresh": c.refreshes,
		"no default refresh": c.skipsDefaultRefresh, "a wait at the prompt": c.prompt > 0, "a wrong clock": c.faults.clockOffset != 0,
	}
}

// branchOfMessage names the rare branches that the model cannot see from outside, by the line that each puts in the debug log.
var branchOfMessage = map[string]string{
	"cleared the reservation of a run that has ended":                           "a dead run's announcement is cleared",
	"called off a change of key whose run has ended":                            "a change of key is called off",
	"gave way: what a refresh saw is not written":                               "a refresh gives way",
	"read a record again, to retry its write":                                   "a write is tried again",
	"waiting for another run to write a shared record":                          "a run waits for a shared record",
	"pointed a renamed record at its new URN":                                   "a record is redirected for a rename",
	"a check failed, but a provider's result is written regardless":             "a result is written though its check has failed",
	"this run cannot count on its lease":                                        "a call is held back, since the lease is in doubt",
	"this run may not start to write":                                           "a run may not start to write",
	"a create has failed and may have made an object, so it stays pending":      "a failed create stays pending",
	"skipped a delete, since a state that stays has the same object":            "a delete is skipped for a state that stays",
	"skipped a delete, since the object was gone and has been created again":    "the default refresh creates an object again",
	"the refresh has found a change from outside":                               "the default refresh finds a change",
	"waiting for the cloud's index to show the object of an interrupted create": "a create waits for the index",
}

// conflictCauses are the beginnings of the causes that the debug log gives for a conflict.
var conflictCauses = []string{
	"it depends on", "another run has made", "with another run's changes", "the other run is changing it", "the other run has reserved it",
	"it has changed since", "it waits for a record", "this run could not", "other runs keep",
	"an earlier rename", "the refresh found",
}

// branches is a process's debug log. It counts the rare branches, and looks for secrets.
type branches struct{ *process }

func (branches) Enabled(context.Context, slog.Level) bool { return true }
func (b branches) WithAttrs([]slog.Attr) slog.Handler     { return b }
func (b branches) WithGroup(string) slog.Handler          { return b }

func (b branches) Handle(_ context.Context, line slog.Record) error {
	w := b.world
	w.mu.Lock()
	defer w.mu.Unlock()
	if b.isKilled {
		return nil
	}
	name := branchOfMessage[line.Message]
	line.Attrs(func(attribute slog.Attr) bool {
		if attribute.Value.Kind() != slog.KindString {
			return true
		}
		text := attribute.Value.String()
		if strings.Contains(text, secretPrefix) {
			b.breaks("P7", "the debug log has a secret in the clear: %s", text)
		}
		if line.Message == "met a conflict" && attribute.Key == "why" {
			i := slices.IndexFunc(conflictCauses, func(cause string) bool { return strings.HasPrefix(text, cause) })
			name = "conflict: " + conflictCauses[max(0, i)] + " ..."
		}
		return true
	})
	if name != "" {
		w.reach(branchGroup, name)
		b.trace("(%s)", name)
	}
	return nil
}
