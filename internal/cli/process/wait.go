package process

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"time"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/child"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
)

// ProgressEvery is how often a wait says that it is still waiting.
const ProgressEvery = 10 * time.Second

// runWaiting runs the CLI. With --wait, after each conflict it waits for the other run to end and runs the CLI again. The
// command line is the same, so the CLI reads the state afresh and asks the same questions.
func (p *Process) runWaiting(ctx context.Context, job agent.Job) (exit child.Exit, err error) {
	// JSON output is held back, so that stdout gets only that of the last attempt.
	var held bytes.Buffer
	if p.wait > 0 && p.invocation.PrintsJSON() {
		job.Stdout = &held
	}
	err = p.retryAfterConflicts(ctx, job, func() (mayRepeat bool, err error) {
		held.Reset()
		var outcome protocol.Outcome
		if exit, outcome, err = job.Run(ctx); err == nil {
			err = p.Report(outcome)
		} else if outcome.Failure != "" {
			err = errorWithResults{err, outcome.Failure}
		}
		p.noteInReport(outcome)
		// If results were not stored, another attempt could create their objects a second time.
		return outcome.Failure == "" && p.invocation.CanRunAgain() && !p.signals.Received, err
	})
	_, _ = held.WriteTo(os.Stdout)
	return exit, err
}

// askWaiting is [Process.runWaiting] for a command of plunge's own.
func (p *Process) askWaiting(ctx context.Context, job agent.Job, command func(context.Context, agent.Job) error) error {
	return p.retryAfterConflicts(ctx, job, func() (mayRepeat bool, err error) {
		// `hold` has spent the time of --wait already, on the runs that were ahead of it.
		return !p.invocation.Is("hold"), command(ctx, job)
	})
}

// retryAfterConflicts tries again after each conflict, until --wait has passed since the first one.
func (p *Process) retryAfterConflicts(ctx context.Context, job agent.Job, try func() (mayRepeat bool, err error)) error {
	var deadline time.Time
	for attempt := 1; ; attempt++ {
		mayRepeat, err := try()
		conflict, refused := errors.AsType[*refusal.Error](err)
		if !refused || conflict.ExitCode() != refusal.ExitConflict {
			return err
		}
		if p.wait == 0 || !mayRepeat {
			p.Log.Debug("not waiting after a conflict", "refusal", conflict.Name, "wait", p.wait, "commandCanRunAgain", mayRepeat)
			return err
		}
		p.Log.Debug("waiting after a conflict", "refusal", conflict.Name, "attempt", attempt, "runsInTheWay", len(conflict.Blockers), "wait", p.wait)
		if attempt == 1 {
			deadline = time.Now().Add(p.wait)
		}
		p.Say("%v", conflict.WithFix(""))
		if ended, err := p.waitForBlockers(ctx, job, conflict, deadline, attempt); err != nil {
			return err
		} else if !ended {
			return conflict.WithFix("The wait of %s is over. Run the command again, or wait longer.", p.wait)
		}
		p.Log.Debug("trying again", "why", "the runs that were in the way have ended", "attempt", attempt+1)
		p.Say("running it again")
	}
}

// waitForBlockers waits for the runs that have caused a conflict, and reports whether they ended before the deadline.
func (p *Process) waitForBlockers(ctx context.Context, job agent.Job, conflict *refusal.Error, deadline time.Time, attempt int) (bool, error) {
	ctx, stop := p.signals.Interruptible(ctx)
	defer stop()
	waiting, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	err := job.Ask(waiting, func(l *link.Link) error {
		for _, blocker := range conflict.Blockers {
			p.Log.Debug("waiting for a run to end", "run", blocker.Run)
			ended := make(chan error, 1)
			go func() {
				_, err := link.AwaitEnd.Call(waiting, l, blocker)
				ended <- err
			}()
			if err := p.showWait(ended, blocker, deadline); err != nil {
				return err
			}
		}
		return nil
	})
	// Pause for a random time, so that two runs which conflicted do not start again together.
	select {
	case <-time.After(rand.N(time.Duration(min(attempt, 10)) * 500 * time.Millisecond)):
	case <-waiting.Done():
	}
	switch {
	case ctx.Err() != nil:
		return false, conflict.WithFix("The wait was interrupted.")
	case waiting.Err() != nil:
		return false, nil
	}
	return err == nil, err
}

// showWait says at intervals which run is being waited for, and returns what ended delivers.
func (p *Process) showWait(ended <-chan error, blocker refusal.Blocker, deadline time.Time) error {
	for pause := time.Second; ; pause = ProgressEvery {
		select {
		case err := <-ended:
			return err
		case <-time.After(pause):
			p.Say("waiting for %s; %s left", blocker, time.Until(deadline).Round(time.Second))
		}
	}
}
