package main

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/e2e/rig/skips"
)

// printed is the events of a test of the package shop that prints those lines. With no name, the package prints them.
func printed(name string, lines ...string) (events []event) {
	for _, line := range lines {
		events = append(events, event{Action: "output", Package: "shop", Test: name, Output: line + "\n"})
	}
	return events
}

// ended is [printed], and then the end of the test.
func ended(action, name string, lines ...string) []event {
	return append(printed(name, lines...), event{Action: action, Package: "shop", Test: name})
}

func skipped(name string, reason skips.Reason, message string) (events []event) {
	if reason != "" {
		events = []event{{Action: "attr", Package: "shop", Test: name, Key: skips.Attribute, Value: string(reason)}}
	}
	return append(events, ended("skip", name, "=== RUN   "+name, "    an earlier line", "    "+message, "--- SKIP: "+name)...)
}

func TestReport(t *testing.T) {
	passes := ended("pass", "", "PASS", "ok shop")
	for name, c := range map[string]struct {
		events  [][]event
		want    string
		failsCI bool
	}{
		"a test that passes says nothing": {
			events: [][]event{ended("pass", "TestA", "=== RUN   TestA", "    chatter", "--- PASS: TestA"), passes},
			want:   "ok shop\n",
		},
		"a package without tests is no skipped test": {
			events: [][]event{ended("skip", "", "? shop [no test files]")},
			want:   "? shop [no test files]\n",
		},
		"a failure is kept apart from the tests beside it": {
			events: [][]event{
				printed("TestA", "=== RUN   TestA", "    first"), ended("pass", "TestB", "    chatter"),
				ended("fail", "TestA", "=== CONT  TestA", "    second", "--- FAIL: TestA"), ended("fail", "", "FAIL shop"),
			},
			want: "--- FAIL: TestA\n    first\n    second\nFAIL shop\nFailed:\n  shop TestA\n",
		},
		"a timeout shows its trace": {
			events: [][]event{printed("TestA", "panic: test timed out"), printed("TestB", "=== PAUSE TestB"), ended("fail", "", "FAIL shop")},
			want:   "--- UNFINISHED: TestA\npanic: test timed out\nFAIL shop\n",
		},
		"a build error is shown": {
			events: [][]event{{{Action: "build-output", Output: "undefined: x\n"}}, ended("fail", "", "FAIL shop [build failed]")},
			want:   "undefined: x\nFAIL shop [build failed]\n",
		},
		"the other tier is only counted": {
			events: [][]event{skipped("TestA", skips.OtherTier, "needs moto"), skipped("TestB/c", skips.OtherTier, "needs node"), passes},
			want:   "ok shop\n2 of the tests belong to the other tier, and did not run. `make test-all` runs them.\n",
		},
		"an accepted skip is listed": {
			events: [][]event{skipped("TestB", skips.NoData, "no data"), skipped("TestA", skips.NoHistory, "no history"), passes},
			want:   "ok shop\nSkipped, which CI allows:\n  shop TestA: no history\n  shop TestB: no data\n",
		},
		"any other skip fails under CI": {
			events:  [][]event{skipped("TestA", "", "flaky"), skipped("TestB", "invented", "slow"), ended("skip", "TestC", "--- SKIP: TestC"), passes},
			want:    "ok shop\nSkipped, which CI does not allow:\n  shop TestA: flaky\n  shop TestB: slow\n  shop TestC: no message\n",
			failsCI: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			var events strings.Builder
			for _, e := range slices.Concat(c.events...) {
				require.NoError(t, json.NewEncoder(&events).Encode(e))
			}
			for _, underCI := range []bool{false, true} {
				var out strings.Builder
				r := newReport(&out)
				require.NoError(t, r.read(strings.NewReader(events.String())))
				assert.Equal(t, underCI && c.failsCI, r.summarize(underCI) != nil)
				assert.Equal(t, c.want, out.String())
			}
		})
	}
}

func TestALineThatIsNoEventIsPassedOn(t *testing.T) {
	var out strings.Builder
	require.NoError(t, newReport(&out).read(strings.NewReader("go: a warning\nno newline")))
	assert.Equal(t, "go: a warning\nno newline", out.String())
}

// This runs the real `go test`, to show that its events are as [TestReport] has them.
func TestRunAcceptsOnlyTheRigsSkips(t *testing.T) {
	rig.SkipIfShort(t, "a build")
	t.Setenv("PLUNGE_TEST_TIER", "go")
	var out strings.Builder
	err := run(&out, []string{"-count=1", "./testdata/sample"}, true)
	assert.ErrorContains(t, err, "only package rig may skip")
	assert.ErrorContains(t, err, "go test: exit status 1")
	assert.Regexp(t, `^--- FAIL: TestThatFails .*\n +sample_test.go:\d+: on purpose\n`, out.String())
	assert.Regexp(t, `\n1 of the tests .*\nSkipped, which CI does not allow:\n.* TestThatSkipsItself: .*on purpose\nFailed:\n.* TestThatFails\n$`, out.String())
}
