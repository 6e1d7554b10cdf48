package process

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/report"
)

// answerCancel answers Pulumi's `cancel`, and warns of each live run, which it does not stop. It never fails: scripts run it before
// an update, to clear a DIY backend's lock, and there too it succeeds and leaves a live run going.
func (p *Process) answerCancel(ctx context.Context) {
	live, err := p.liveRuns(ctx)
	switch {
	case err != nil:
		fmt.Println("Nothing was cancelled: a stack under plunge has no lock to remove. `plunge status` shows whether a run is live.")
	case len(live) == 0:
		fmt.Println("Nothing to cancel: no run is changing the stack, and a stack under plunge has no lock to remove.")
	}
	for _, run := range live {
		p.Say("warning: nothing was cancelled, and this run goes on: %s\n"+
			"To stop it, press Ctrl-C in its terminal or cancel its CI job. It leaves no lock to remove, even if it is killed.", run.By)
	}
}

// liveRuns returns the runs that are changing the stack that the command is for.
func (p *Process) liveRuns(ctx context.Context) ([]report.Run, error) {
	job, err := p.Job()
	if err != nil {
		return nil, err
	}
	stack, err := ParseStackName(cmp.Or(p.invocation.Word(1), p.invocation.Value("stack"), p.SelectedStack(job)), p.Project)
	if err != nil {
		return nil, err
	}
	ctx, stop := p.signals.Interruptible(ctx)
	defer stop()
	var status report.Status
	err = job.Ask(ctx, func(l *link.Link) (err error) {
		status, err = link.Status.Call(ctx, l, stack)
		return err
	})
	return slices.DeleteFunc(status.Runs, func(run report.Run) bool { return !run.Live }), err
}
