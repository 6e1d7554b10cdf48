package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/plunge-iac/plunge/internal/console"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/unstored"
)

// This file puts saved results back into the store.

// checkStoreOf refuses a file that was saved for another store, unless the user has said to take over from that one.
func (a *agent) checkStoreOf(ctx context.Context, file *unstored.File) error {
	store, err := link.IdentifyStore.Call(ctx, a.link, link.None{})
	if err != nil {
		return err
	}
	origin := file.OriginIn(store, a.Store.Place())
	if origin == unstored.ThisStore || origin == unstored.Unstated || a.HostSettings.TakeFromStore == storeIDOf(file) {
		return nil
	}
	return a.refuseOtherStore(file, store)
}

// recoverFirst recovers a file before a command changes its stack. Any failure stops the command.
func (a *agent) recoverFirst(ctx context.Context, file *unstored.File) error {
	done, err := a.recover(ctx, file, recovery{skipsOvertaken: true})
	if _, refused := errors.AsType[*refusal.Error](err); refused || errors.Is(err, link.ErrLost) {
		return err
	}
	if err != nil {
		return refusal.New(refusal.UnstoredResults, "the results that an earlier run of stack %s saved could not be recovered", file.Stack).
			About(file.Path, "cause", err.Error()).
			WithFix("Fix the cause, and run:\n  %s\n%s", a.recoverCommand(file.Path, nil), howToGiveUp(file.Path))
	}
	_ = console.Notify(fmt.Sprintf("recovered the results that an earlier run saved in %s. Records written: %d", file.Path, done.Written))
	for _, urn := range done.Overtaken {
		_ = console.Notify("skipped the saved result of " + urn + ", since a later run has changed that resource")
	}
	return nil
}

// Recover writes a file's results to the records, but for those at the keys in skip. It returns how many writes that took.
func (j Job) Recover(ctx context.Context, file *unstored.File, skip []string) (written int, err error) {
	err = j.withoutCLI(ctx, func(a *agent) error {
		if err := a.checkStoreOf(ctx, file); err != nil {
			return err
		}
		done, err := a.recover(ctx, file, recovery{skip: skip})
		written = done.Written
		return err
	})
	return written, err
}

// recovery says which of a file's results are left out: those at the keys in skip, and perhaps those that other runs have
// overtaken, as [protocol.Unstored] describes.
type recovery struct {
	skip           []string
	skipsOvertaken bool
}

// recover sends a file's results to the host, and marks the file as recovered.
func (a *agent) recover(ctx context.Context, file *unstored.File, how recovery) (done protocol.Recovered, _ error) {
	results, err := file.Open(ctx, stackCrypter{a.keys, file.Secrets})
	if err != nil {
		return done, err
	}
	if results, err = results.Without(how.skip); err != nil {
		return done, fmt.Errorf("--skip: %w", err)
	}
	results.SkipsOvertaken = how.skipsOvertaken
	a.Log.Debug("recovering saved results", "file", file.Path, "skipped", len(how.skip))
	done, err = link.Recover.Call(ctx, a.link, results)
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		return done, a.adviseOnRefusal(refused, file, how.skip)
	}
	if err != nil {
		return done, err
	}
	folder, err := a.savedResults()
	if err == nil {
		err = folder.MarkRecovered(file)
	}
	if err != nil {
		_ = console.Notify(fmt.Sprintf("warning: %s could not be marked as recovered, so delete it: %v", file.Path, err))
	}
	return done, nil
}

// adviseOnRefusal adds to the host's refusal of a recovery what the user can do next. The host cannot say that, since it
// does not know the file.
func (a *agent) adviseOnRefusal(refused *refusal.Error, file *unstored.File, skipped []string) error {
	skip := slices.Clone(skipped)
	for _, item := range refused.Items {
		for _, fact := range item.Facts {
			if fact.Label == protocol.EntryLabel && !slices.Contains(skip, fact.Value) {
				skip = append(skip, fact.Value)
			}
		}
	}
	switch {
	case refused.Name == refusal.RecoveryRefused && len(skip) > len(skipped):
		return refused.WithFix("%s\nTo put back the other results, run:\n  %s", refused.Fix, a.recoverCommand(file.Path, skip))
	case refused.ExitCode() == refusal.ExitConflict:
		return refused.WithFix("%s\nThe stack is needed for `plunge stack recover`, which puts back the results in %s.", refused.Fix, file.Path)
	case refused.Name == refusal.NewerRecordFormat && !a.link.InProcess():
		refused.Fix = "Upgrade plunge and plunged."
	}
	return refused.WithFix("%s\nThat keeps `plunge stack recover` from putting back the results in %s. %s", refused.Fix, file.Path, howToGiveUp(file.Path))
}

// recoverCommand returns the command that recovers a file, for the user to paste.
func (j Job) recoverCommand(path string, skip []string) string {
	words := []string{"plunge", "stack", "recover", "--backend", j.Store.String(), "--file", path}
	for _, key := range skip {
		words = append(words, "--skip", key)
	}
	if len(skip) > 0 && j.HostSettings.TakeFromStore != "" {
		// The command repeats a recovery, which may have needed this.
		words = append(words, "--take-from-store", j.HostSettings.TakeFromStore)
	}
	return refusal.Command(words...)
}
