package agent

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/secrets/cloud"

	"github.com/plunge-iac/plunge/internal/child"
	"github.com/plunge-iac/plunge/internal/console"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/unstored"
)

// checkResultsEvery is how often a run looks whether it has results to save.
const checkResultsEvery = 100 * time.Millisecond

// resultSaver saves to a file on this machine the results that the store may not have. It does so as soon as they are at
// risk, since a kill gives no warning, and removes the file if they are stored after all.
type resultSaver struct {
	*agent
	stopWatching func()
	// draft is nil until there has been something to save.
	draft *unstored.Draft
}

// startSaver starts to watch a run for results that are at risk. Call [resultSaver.finish] when the run has ended.
func (a *agent) startSaver(ctx context.Context) *resultSaver {
	ctx, cancel := context.WithCancel(ctx)
	r, watched := &resultSaver{agent: a}, make(chan struct{})
	signals := make(chan os.Signal, 1)
	child.NotifyOfStop(signals)
	go func() {
		defer close(watched)
		r.watch(ctx, signals)
	}()
	r.stopWatching = func() {
		signal.Stop(signals)
		cancel()
		<-watched
	}
	return r
}

// watch saves the results whenever they have changed and are at risk: the host has failed to store a batch of journal
// entries, is slow or is lost, or the run has been told to stop.
func (r *resultSaver) watch(ctx context.Context, signals <-chan os.Signal) {
	tellHost := sync.OnceFunc(func() {
		// If this fails, the host is lost, which the loop below finds out.
		go func() { _, _ = link.Stopping.Call(ctx, r.link, link.None{}) }()
	})
	tellUser := sync.OnceFunc(func() {
		_ = console.Notify("the plunge process that has the store cannot be reached; waiting for the provider calls in flight, to save their results")
	})
	fetchKeys := sync.OnceFunc(func() { go r.fetchCloudKeys() })
	ticker := time.NewTicker(checkResultsEvery)
	defer ticker.Stop()
	for savedVersion := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-signals:
			r.stopping.Store(true)
		case <-ticker.C:
		}
		status, stopping, lost := r.witness.Status(), r.stopping.Load(), r.link.Closed()
		if status.Changing {
			fetchKeys()
		}
		if stopping {
			tellHost()
		}
		if lost && status.Calls > 0 {
			tellUser()
		}
		if atRisk := status.Failed || status.Slow || stopping || lost; status.Version != savedVersion && (atRisk || r.draft != nil) {
			savedVersion = status.Version
			r.Log.Debug("looking for results to save", "storeFailed", status.Failed, "storeSlow", status.Slow, "stopping", stopping, "hostLost", lost)
			// The save at the end of the run reports any error.
			_, _ = r.save(context.WithoutCancel(ctx), nil, r.witness.Results(false))
		}
	}
}

// fetchCloudKeys has a key service decrypt the stack's key early, so that results can be encrypted later. Whatever takes the
// store away, such as credentials that expire, may take the key service too.
func (r *resultSaver) fetchCloudKeys() {
	if own, ok := r.stacks.own(); ok && own.Secrets.Type == cloud.Type {
		_, _ = r.keys.manager(own.Secrets)
	}
}

// save makes the run's file hold fromHost, the changes that the host could not store, and results, the steps that the witness
// has seen. If there are neither, it removes the file and returns nil.
func (r *resultSaver) save(ctx context.Context, fromHost *protocol.Unstored, results []unstored.Result) (*unstored.File, error) {
	file := &unstored.File{StoreStamp: r.witness.Status().Store, Store: r.Store.String(), Place: r.Store.Place()}
	switch {
	case fromHost != nil:
		file.Unstored = *fromHost
	case len(results) > 0:
		file.Stack, file.Secrets = results[0].Stack, r.stacks.secretsOf(results[0].Stack)
	default:
		if r.draft != nil {
			r.Log.Debug("removing saved results", "why", "the store has them now", "file", r.draft.Path)
			r.draft.Discard()
		}
		return nil, nil
	}
	file.Program = r.HostSettings.Program
	if err := file.Fill(ctx, results, stackCrypter{r.keys, file.Secrets}); err != nil {
		return nil, err
	}
	if r.draft == nil {
		folder, err := r.savedResults()
		if err == nil {
			r.draft, err = folder.NewDraft(file.Stack)
		}
		if err != nil {
			return nil, err
		}
	}
	file.Path = r.draft.Path
	err := file.Save()
	r.Log.Debug("saving results", "file", file.Path, "steps", len(results), "fromHost", fromHost != nil, "saved", err == nil)
	return file, err
}

// finish saves what is left when the run has ended, and adds to the outcome's failure what the user is to know of it.
// hostHasReported is set if the outcome came from the host, which has then accounted for each journal entry that reached it.
func (r *resultSaver) finish(ctx context.Context, exit child.Exit, outcome *protocol.Outcome, hostHasReported bool) {
	r.stopWatching()
	ctx = context.WithoutCancel(ctx)
	var results []unstored.Result
	// A CLI succeeds only if each of its results has been acknowledged, but `watch` outlives updates that fail.
	if exit.Code != 0 || !hostHasReported || r.witness.Status().Failed {
		results = r.witness.Results(hostHasReported)
	}
	lines := []string{outcome.Failure}
	if len(results) > 0 {
		lines = append(lines, "These steps have finished, and the store has not confirmed their results:")
		for _, object := range unstored.Describe(ctx, results, stackCrypter{r.keys, r.stacks.secretsOf(results[0].Stack)}) {
			lines = append(lines, fmt.Sprintf("  %s (%s)\n    id: %s", object.URN, object.Was, r.maskSecrets(ctx, object.ID)))
		}
	}
	// The job's own results are from the last update, and go into one file with the host's changes from that.
	var last *protocol.Unstored
	for i := range outcome.Unstored {
		if last != nil {
			lines = append(lines, r.saveAndRelease(ctx, last, nil))
		}
		last = &outcome.Unstored[i]
	}
	lines = append(lines, r.saveAndRelease(ctx, last, results))
	outcome.Failure = strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
}

// maskSecrets has the host mask the stack's secrets in an object's ID. If the host is lost, the ID is returned as it is, in
// which the resource's own secrets are masked already.
func (r *resultSaver) maskSecrets(ctx context.Context, id string) string {
	if masked, err := link.Conceal.Call(ctx, r.link, id); err == nil {
		return masked
	}
	return id
}

// saveAndRelease saves the results one last time, and unlocks the file so that later commands recover it. It returns what to
// tell the user.
func (r *resultSaver) saveAndRelease(ctx context.Context, fromHost *protocol.Unstored, results []unstored.Result) string {
	file, err := r.save(ctx, fromHost, results)
	if r.draft != nil {
		r.draft.Release()
		r.draft = nil
	}
	switch {
	case err != nil:
		return fmt.Sprintf("The results could not be saved on this machine either: %v\nImport or delete each object that was created.", err)
	case file == nil:
		return ""
	}
	return "The results are saved, with their secrets encrypted. When the store can be reached, put them back with this command " +
		"(the next up on this machine runs it for you):\n  " + r.recoverCommand(file.Path, nil)
}
