package soak

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/e2e/sandbox"
)

// This file runs jobs, and judges how they end.

// pipeline is one machine, which runs one job at a time.
type pipeline struct {
	site    *site
	service string
	box     sandbox.Sandbox
	// route is the way to the store: its own, or that of the plunged.
	route                 *rig.Proxy
	usesDaemon, losesHome bool

	// job is the one that is running, or nil.
	job atomic.Pointer[process]
	// faultEdges goes up by one when a fault that reaches this pipeline begins, and again when it ends.
	faultEdges atomic.Int64
}

// outcome is how a job has ended.
type outcome string

const (
	succeeded outcome = "succeeded"
	// conflicted is exit code 41, which tells a pipeline to try again.
	conflicted outcome = "met another run, and exited 41"
	struck     outcome = "was killed, or failed in a fault"
	// unexplained fails the soak.
	unexplained outcome = "failed with no fault to explain it"
)

// outcomeOf judges a job's exit code. disturbed is set if a fault has reached the job. It may then be refused too, as when
// a dead provider cannot read a marker. A refusal that lasts until a person acts fails the next job that is not disturbed.
func outcomeOf(code int, disturbed bool) outcome {
	const exitConflict = 41
	switch {
	case code == 0:
		return succeeded
	case code == exitConflict:
		return conflicted
	case disturbed:
		return struck
	}
	return unexplained
}

func TestOnlyAFaultExcusesAFailure(t *testing.T) {
	for _, code := range []int{-1, 1, 42} {
		require.Equal(t, struck, outcomeOf(code, true))
		require.Equal(t, unexplained, outcomeOf(code, false))
	}
	require.Equal(t, conflicted, outcomeOf(41, false))
}

// repairs are the ways in which plunge gets over a fault by itself, with what a job prints when it takes each.
var repairs = map[string]string{
	"bound the object of an interrupted create": "plunge: bound ",
	"recovered saved results":                   "plunge: recovered ",
	"waited for the lease of a dead run":        "for the lease of a run that seems to have died",
	"waited out a conflict, and ran again":      "running it again",
}

type endedJob struct {
	outcome outcome
	log     string
}

func (p *pipeline) checkOut(resources obj) {
	sandbox.Write(p.site.t, p.box.Project, "Pulumi.yaml", sandbox.Program(p.site.t, project, resources))
}

// runJob runs the stock CLI under plunge. It fails the test, and lets it go on, if the outcome is unexplained.
func (p *pipeline) runJob(resources obj, c command) endedJob {
	s := p.site
	p.checkOut(resources)
	if p.losesHome {
		require.NoError(s.t, os.RemoveAll(filepath.Join(p.box.Home, ".plunge")))
	}
	args := []string{"run"}
	if c.waits {
		args = append(args, "--wait", "90s")
	}
	args = append(append(args, "--", "pulumi"), c.args...)

	edges := p.faultEdges.Load()
	job := s.start(p.service, p.box.Project, p.box.Env, binaries.Path("plunge"), args...)
	p.job.Store(job)
	code := job.wait()
	p.job.Store(nil)
	disturbed := edges%2 == 1 || p.faultEdges.Load() != edges

	output := job.output()
	ended := endedJob{outcomeOf(code, disturbed), job.log}
	if job.hung.Load() || strings.Contains(output, "plunge has a bug") {
		ended.outcome = unexplained
	}
	s.tally.add(outcomes, string(ended.outcome))
	for repair, text := range repairs {
		if strings.Contains(output, text) {
			s.tally.add(recoveries, repair)
		}
	}
	s.trace("%s: plunge %s: exit code %d, %s", filepath.Base(job.log), strings.Join(args, " "), code, ended.outcome)
	if ended.outcome == unexplained {
		s.t.Errorf("`plunge %s` exited %d; see %s", strings.Join(args, " "), code, job.log)
	}
	return ended
}

// mustPass runs a job while nothing else is running.
func (p *pipeline) mustPass(resources obj, c command) {
	ended := p.runJob(resources, c)
	require.Equal(p.site.t, succeeded, ended.outcome, "a job that ran alone and undisturbed did not pass; see %s", ended.log)
}

// run runs a command of plunge's that is not counted as a job, without the debug log.
func (p *pipeline) run(args ...string) (output string, code int) {
	env := maps.Clone(p.box.Env)
	delete(env, "PLUNGE_LOG")
	command := p.site.start(p.service, p.box.Project, env, binaries.Path("plunge"), args...)
	code = command.wait()
	return command.output(), code
}

func (p *pipeline) mustRun(args ...string) {
	output, code := p.run(args...)
	require.Zero(p.site.t, code, "plunge %s:\n%s", strings.Join(args, " "), output)
}
