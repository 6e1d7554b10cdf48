package process

import (
	"context"
	"os"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/console"
)

// A script can start a Pulumi CLI other than the one on its PATH, as an Automation API program does that installs
// its own. That CLI works as it does without plunge, and its output may never be shown. So plunge says so itself.

const bypassAdvice = "Have it run the `pulumi` that is first on its PATH; in the Automation API, leave out the pulumiCommand option."

// noteStubUsed tells the `plunge run` above this process that its script has used plunge's `pulumi`. That `plunge run`
// names the job's history folder but does not create it, so [Process.watchForBypass] takes the folder's existence as the sign.
func noteStubUsed(history string) {
	// If this fails, the folder is there already or the job has ended.
	_ = os.Mkdir(history, 0o700)
}

// watchForBypass warns as soon as a script runs a Pulumi CLI without plunge. Call ended when the script has ended.
func (p *Process) watchForBypass(ctx context.Context, script string) (ended func(succeeded bool)) {
	ctx, stop := context.WithCancel(ctx)
	warned := make(chan bool)
	go func() {
		cli := agent.AwaitOtherCLI(ctx)
		if cli != "" {
			_ = console.Notify("warning: " + script + " has started " + cli + ", which runs without plunge: it uses stock Pulumi's backend, " +
				"marks no objects and vets no deletes. " + bypassAdvice)
		}
		warned <- cli != ""
	}()
	return func(succeeded bool) {
		stop()
		// This also covers a CLI that plunge cannot see, such as one in a container.
		if _, err := os.Stat(p.Settings.Inherited.History); !<-warned && err != nil && succeeded {
			p.Say("warning: %s ran no Pulumi command under plunge. If it has a Pulumi CLI of its own, that one ran without plunge. %s", script, bypassAdvice)
		}
	}
}
