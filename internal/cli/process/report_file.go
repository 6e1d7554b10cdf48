package process

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/child"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/report"
)

// This file keeps this process's part of the file that --report names. The part is written when the command begins, so that
// a command which is killed leaves no older report in place, and again when it ends, in whatever way.

// reporting is a command whose part of the report is not final yet.
type reporting struct {
	file agent.ReportFile
	path string
	// history is the folder that this process shares with the job's others, or "" if it has none.
	history string
	command report.JobCommand
	// isListed is unset for a command that is in the report only if it is refused.
	isListed bool
}

// beginReport begins the report of a Pulumi command with those arguments, or of a script. It does nothing without --report.
func (a *App) beginReport(pulumiArgs []string, isScript bool) error {
	to, err := a.Settings.Report.Get()
	if err != nil || to.Path == "" || a.reporting != nil {
		return err
	}
	// A script's commands may run in other folders.
	if to.Path, err = filepath.Abs(to.Path); err != nil {
		return err
	}
	a.Settings = a.Settings.WithReport(to.Path)
	r := &reporting{
		file: agent.NewReportFile(to), path: to.Path, history: a.Settings.Inherited.History, isListed: true,
		command: report.JobCommand{Command: report.ScriptCommand, Started: time.Now().UTC(), Result: report.CommandUnfinished},
	}
	if !isScript {
		invocation := agent.Parse(a.Settings.Env, pulumiArgs)
		r.command.Command, r.isListed = invocation.Name(), invocation.IsReported()
	}
	if err := r.write(); err != nil {
		return err
	}
	a.reporting = r
	return nil
}

func (r *reporting) write() error {
	if !r.isListed {
		return nil
	}
	if err := r.file.Write(r.history, r.command); err != nil {
		return fmt.Errorf("the report cannot be written to %s: %w", r.path, err)
	}
	return nil
}

// shareReport moves a script's part of the report to where the commands that it runs will add theirs.
func (a *App) shareReport() error {
	if a.reporting == nil {
		return nil
	}
	a.reporting.history = a.Settings.Inherited.History
	return a.reporting.write()
}

// noteInReport takes from the host's outcome what the report is to have, in place of that of an earlier attempt. The host has
// masked the secrets in it.
func (a *App) noteInReport(outcome protocol.Outcome) {
	if a.reporting == nil {
		return
	}
	c := &a.reporting.command
	c.Decisions, c.Error, c.Warnings, c.ReadersAtRisk = outcome.Decisions.Rewritten(a.Start.Adapt), a.Start.Adapt(outcome.Failure), nil, nil
	for _, warning := range outcome.Warnings {
		c.Warnings = append(c.Warnings, a.Start.Adapt(warning))
	}
	for _, at := range outcome.AtRisk {
		c.ReadersAtRisk = append(c.ReadersAtRisk, report.ReaderAtRisk{
			Stack: at.Reader.String(), Resource: at.Resource, Uses: at.Uses, Change: at.Change, IsUnsure: at.IsUseUnsure || at.IsChangeUnsure,
		})
	}
}

// EndReport writes how the command has ended, and returns err. If that is nil and the report cannot be written, it returns
// that error, so that a job does not succeed without its report. A later call writes nothing.
func (a *App) EndReport(exit child.Exit, err error) error {
	r := a.reporting
	if r == nil {
		return err
	}
	a.reporting = nil
	c, code := &r.command, exit.Code
	refused, isRefused := errors.AsType[*refusal.Error](err)
	switch {
	case isRefused:
		c.Result, c.Refusal, code, r.isListed = report.CommandRefused, refused.Rewritten(a.Start.Adapt), refused.ExitCode(), true
	case err != nil:
		c.Result, c.Error, code = report.CommandFailed, a.Start.Adapt(err.Error()), cmp.Or(code, ExitFailure)
	case code != 0:
		c.Result = report.CommandFailed
	default:
		c.Result = report.CommandSucceeded
	}
	c.ExitCode = &code
	writeErr := r.write()
	if writeErr != nil && err != nil {
		a.Say("warning: %v", writeErr)
	}
	return cmp.Or(err, writeErr)
}

// reportBypass ends the report of a command whose process is about to become stock Pulumi.
func (a *App) reportBypass() error {
	if a.reporting == nil {
		return nil
	}
	a.reporting.command.Result = report.CommandBypassed
	return a.reporting.write()
}
