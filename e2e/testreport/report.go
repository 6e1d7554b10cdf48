package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/e2e/rig/skips"
)

// event is one line of `go test -json`. Test is empty where the event is about a whole package.
type event struct {
	Action, Package, Test, Output string
	// Key and Value are those of a test's attribute.
	Key, Value string
}

// test is what has been heard of one test, or of a package outside its tests.
type test struct {
	output []string
	reason skips.Reason
}

type skippedTest struct {
	name, message string
	reason        skips.Reason
}

// report prints a run's events as they come, and keeps the names of the tests that failed or were skipped.
type report struct {
	out io.Writer
	// unfinished has the tests that have not ended, by package and then by name.
	unfinished map[string]map[string]*test
	failed     []string
	skipped    []skippedTest
}

func newReport(out io.Writer) *report {
	return &report{out: out, unfinished: map[string]map[string]*test{}}
}

// read takes in the events until they end. It passes on any line that is not an event.
func (r *report) read(events io.Reader) error {
	for lines := bufio.NewReader(events); ; {
		line, err := lines.ReadString('\n')
		var e event
		if json.Unmarshal([]byte(line), &e) == nil {
			r.add(e)
		} else {
			r.print(line)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (r *report) add(e event) {
	switch e.Action {
	case "build-output":
		r.print(e.Output)
	case "output":
		// The lines that begin with "===" only say which test runs next.
		if t := r.testOf(e); !strings.HasPrefix(e.Output, "=== ") {
			t.output = append(t.output, e.Output)
		}
	case "attr":
		if e.Key == skips.Attribute {
			r.testOf(e).reason = skips.Reason(e.Value)
		}
	case "pass", "fail", "skip":
		if e.Test == "" {
			r.endPackage(e)
		} else {
			r.endTest(e)
		}
	}
}

func (r *report) testOf(e event) *test {
	if r.unfinished[e.Package] == nil {
		r.unfinished[e.Package] = map[string]*test{}
	}
	tests := r.unfinished[e.Package]
	if tests[e.Test] == nil {
		tests[e.Test] = &test{}
	}
	return tests[e.Test]
}

func (r *report) endTest(e event) {
	t, name := r.testOf(e), e.Package+" "+e.Test
	delete(r.unfinished[e.Package], e.Test)
	switch e.Action {
	case "fail":
		r.failed = append(r.failed, name)
		r.printFailure(t.output)
	case "skip":
		r.skipped = append(r.skipped, skippedTest{name: name, message: skipMessage(t.output), reason: t.reason})
	}
}

// printFailure prints a test's output below its "--- FAIL" line, which `go test -json` gives after the output.
func (r *report) printFailure(output []string) {
	if i := slices.IndexFunc(output, func(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "--- FAIL") }); i >= 0 {
		output = slices.Concat(output[i:i+1], output[:i], output[i+1:])
	}
	r.print(output...)
}

// skipMessage returns the last line that a skipped test has logged, which comes before its "--- SKIP" line.
func skipMessage(output []string) string {
	if len(output) < 2 {
		return "no message"
	}
	return strings.TrimSpace(output[len(output)-2])
}

func (r *report) endPackage(e event) {
	own, tests := r.testOf(e).output, r.unfinished[e.Package]
	delete(r.unfinished, e.Package)
	delete(tests, "")
	if e.Action != "fail" {
		// The last line is the one that begins with "ok", or says that the package has no tests.
		r.print(own[max(len(own)-1, 0):]...)
		return
	}
	// A panic or a timeout leaves tests unfinished, and its trace is in the output of one of them.
	for _, name := range slices.Sorted(maps.Keys(tests)) {
		if output := tests[name].output; len(output) > 0 {
			r.print("--- UNFINISHED: " + name + "\n")
			r.print(output...)
		}
	}
	r.print(own...)
}

func (r *report) print(lines ...string) { _, _ = io.WriteString(r.out, strings.Join(lines, "")) }

// summarize ends the report. Under CI it returns an error if a test was skipped without an accepted reason.
func (r *report) summarize(underCI bool) error {
	var otherTier int
	var accepted, unexplained []string
	for _, s := range r.skipped {
		switch s.reason {
		case skips.OtherTier:
			otherTier++
		case skips.NoHistory, skips.NoData:
			accepted = append(accepted, s.name+": "+s.message)
		default:
			unexplained = append(unexplained, s.name+": "+s.message)
		}
	}
	if otherTier > 0 {
		r.print(fmt.Sprintf("%d of the tests belong to the other tier, and did not run. `make test-all` runs them.\n", otherTier))
	}
	r.list("Skipped, which CI allows:", accepted)
	r.list("Skipped, which CI does not allow:", unexplained)
	r.list("Failed:", r.failed)
	if underCI && len(unexplained) > 0 {
		return errors.New("under CI, only package rig may skip a test; see CONTRIBUTING.md")
	}
	return nil
}

func (r *report) list(heading string, items []string) {
	if len(items) > 0 {
		r.print(heading, "\n  ", strings.Join(slices.Sorted(slices.Values(items)), "\n  "), "\n")
	}
}
