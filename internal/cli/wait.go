package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/refusal"
)

const (
	waitVariable = "PLUNGE_WAIT"
	// progressEvery is how often a wait says that it is still waiting.
	progressEvery = 10 * time.Second
)

func waitSetting() (time.Duration, error) {
	text := strings.TrimSpace(os.Getenv(waitVariable))
	if text == "" {
		return 0, nil
	}
	wait, err := time.ParseDuration(text)
	if err != nil || wait < 0 {
		return 0, fmt.Errorf("--wait or %s is %q; give a duration, such as 90s or 10m", waitVariable, text)
	}
	return wait, nil
}

// runWaiting runs the CLI, and after each conflict waits for the other run and runs it again, from fresh
// state. It is the same command line, so it asks again for whatever it asked for before.
func (p *process) runWaiting(ctx context.Context, job agent.Job) (agent.Exit, error) {
	var deadline time.Time
	for attempt := 1; ; attempt++ {
		// Only the last attempt's JSON is the command's.
		var held bytes.Buffer
		if p.wait > 0 && p.invocation.PrintsJSON() {
			job.Stdout = &held
		}
		exit, outcome, err := job.Run(ctx)
		if err == nil {
			err = p.report(outcome)
		} else if outcome.Failure != "" {
			err = errorWithResults{err, outcome.Failure}
		}
		conflict, refused := errors.AsType[*refusal.Error](err)
		// A run that has lost an object's record needs a person, and not a second object.
		again := refused && conflict.ExitCode() == refusal.ExitConflict && outcome.Failure == "" &&
			p.wait > 0 && p.invocation.CanRunAgain() && !p.signals.Received
		if again {
			if attempt == 1 {
				deadline = time.Now().Add(p.wait)
			}
			say("%v", conflict.WithFix(""))
			if again, err = p.outwait(ctx, job, conflict, deadline, attempt); err == nil {
				err = conflict.WithFix("The wait of %s is over. Run the command again, or wait longer.", p.wait)
			}
		}
		if !again {
			_, _ = held.WriteTo(os.Stdout)
			return exit, err
		}
		say("running it again")
	}
}

// outwait reports whether the runs in a conflict's way have ended before the deadline.
func (p *process) outwait(ctx context.Context, job agent.Job, conflict *refusal.Error, deadline time.Time, attempt int) (bool, error) {
	ctx, stop := p.signals.Interruptible(ctx)
	defer stop()
	waiting, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	err := job.Ask(waiting, func(l *link.Link) error {
		for _, blocker := range conflict.Blockers {
			ended := make(chan error, 1)
			go func() {
				_, err := link.AwaitEnd.Call(waiting, l, blocker)
				ended <- err
			}()
			if err := showWait(ended, blocker, deadline); err != nil {
				return err
			}
		}
		return nil
	})
	// Runs that gave way to each other must not meet again in step.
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

func showWait(ended <-chan error, blocker refusal.Blocker, deadline time.Time) error {
	for pause := time.Second; ; pause = progressEvery {
		select {
		case err := <-ended:
			return err
		case <-time.After(pause):
			say("waiting for %s; %s left", blocker.Runner, time.Until(deadline).Round(time.Second))
		}
	}
}
