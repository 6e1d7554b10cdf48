// Command testreport runs `go test` with its own arguments, and accounts for every test that is skipped.
//
// It prints what `go test` does without -v: a line for each package, and the output of the tests that fail. It ends
// with the skipped tests. If CI is set, a skip that has no reason from package skips fails the run. It must not know
// any test by its name.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
)

func main() {
	if err := run(os.Stdout, os.Args[1:], os.Getenv("CI") != ""); err != nil {
		fmt.Fprintln(os.Stderr, "testreport:", err)
		os.Exit(1)
	}
}

func run(out io.Writer, args []string, underCI bool) error {
	tests := exec.Command("go", append([]string{"test", "-json"}, args...)...)
	tests.Stderr = os.Stderr
	events, err := tests.StdoutPipe()
	if err != nil {
		return err
	}
	if err := tests.Start(); err != nil {
		return err
	}
	r := newReport(out)
	if err := r.read(events); err != nil {
		return errors.Join(err, tests.Process.Kill())
	}
	if err = tests.Wait(); err != nil {
		err = fmt.Errorf("go test: %w", err)
	}
	return errors.Join(err, r.summarize(underCI))
}
