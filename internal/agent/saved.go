package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/console"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/unstored"
	"github.com/plunge-iac/plunge/records"
)

// This file keeps a command from ignoring the results that an earlier run has saved on this machine.

// openedStacks are the stacks that a command has asked the host about, in that order.
type openedStacks struct {
	mu     sync.Mutex
	opened []link.StackSecrets
	// checks holds the check of each stack's saved results, which is made once.
	checks map[records.Stack]func() error
}

func (s *openedStacks) add(opened link.StackSecrets) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.opened = append(s.opened, opened)
}

// own returns the stack that the command is run on. Any later one is read by a StackReference.
func (s *openedStacks) own() (link.StackSecrets, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.opened) == 0 {
		return link.StackSecrets{}, false
	}
	return s.opened[0], true
}

// secretsOf returns the secrets provider that the host has last reported for a stack, or nil.
func (s *openedStacks) secretsOf(stack records.Stack) *apitype.SecretsProvidersV1 {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, opened := range slices.Backward(s.opened) {
		if opened.Stack == stack {
			return &opened.Secrets
		}
	}
	return nil
}

// checkOnce runs check the first time that it is called for a stack, and returns the same result after that.
func (s *openedStacks) checkOnce(stack records.Stack, check func() error) error {
	s.mu.Lock()
	if s.checks == nil {
		s.checks = map[records.Stack]func() error{}
	}
	if s.checks[stack] == nil {
		s.checks[stack] = sync.OnceValue(check)
	}
	check = s.checks[stack]
	s.mu.Unlock()
	return check()
}

// stackOpened answers the host, which reports each stack before the CLI reads any of its state. That is the moment to deal
// with the stack's saved results.
func (a *agent) stackOpened(ctx context.Context, opened link.StackSecrets) (link.None, error) {
	if err := a.keys.stackOpened(opened); err != nil {
		return link.None{}, err
	}
	a.stacks.add(opened)
	own, _ := a.stacks.own()
	// `state move` changes two stacks.
	changes := a.changesStack() && (opened.Stack == own.Stack || a.Invocation.Is("state"))
	return link.None{}, a.stacks.checkOnce(opened.Stack, func() error {
		return a.checkSaved(ctx, opened.Stack, &opened.Secrets, changes, func(file *unstored.File) error { return a.recoverFirst(ctx, file) })
	})
}

// checkCallForSaved looks for saved results before a call of one of plunge's own commands that names a stack. Such a command
// first shows what it would do, which must change nothing. So it never recovers the results itself, and asks the user to.
func (a *agent) checkCallForSaved(ctx context.Context, argument any) error {
	var stack records.Stack
	switch argument := argument.(type) {
	case records.Stack:
		stack = argument
	case protocol.AuditRequest:
		stack = argument.Stack
	case protocol.HandoverRequest:
		stack = argument.Stack
	case protocol.RestoreRequest:
		stack = argument.Stack
	case protocol.PlanStamp:
		stack = argument.Stack
	case protocol.RetagRequest:
		stack = argument.Stack
	case protocol.MoveRequest:
		if err := a.checkCallForSaved(ctx, argument.From); err != nil {
			return err
		}
		stack = argument.To
	default:
		return nil
	}
	return a.stacks.checkOnce(stack, func() error { return a.checkSaved(ctx, stack, nil, a.changesStack(), a.recoveryRequired) })
}

func (a *agent) changesStack() bool {
	return a.Invocation.changes() || a.Invocation.Is("do")
}

// checkSaved deals with each file that earlier runs have saved for a stack, as [actionForSaved] decides. resolve is called
// for a file that has to be recovered before the command can go on. secrets is nil if the stack's secrets provider is not
// known.
func (a *agent) checkSaved(
	ctx context.Context, stack records.Stack, secrets *apitype.SecretsProvidersV1, changes bool, resolve func(*unstored.File) error,
) error {
	folder, err := a.savedResults()
	if err != nil {
		return nil //nolint:nilerr // with no home, no run has saved anything
	}
	files, damaged, err := folder.Waiting(stack)
	if err != nil {
		return fmt.Errorf("look for the results that earlier runs have saved: %w", err)
	}
	for _, file := range damaged {
		refused := refusal.New(refusal.UnstoredResults, "an earlier run of stack %s saved results that `plunge stack recover` cannot read", stack).
			About(file.Path, "cause", file.Cause.Error()).
			WithFix("Restore the file if you have a copy. %s", howToGiveUp(file.Path))
		if changes {
			return refused
		}
		_ = console.Notify("warning: " + refused.Cause + ": " + file.Path +
			"\nThis command goes on without them, but one that changes the stack is refused. " + refused.Fix)
	}
	if len(files) == 0 {
		return nil
	}
	if changes && a.movesStack() {
		// If the stack is in no state to take the results, adopt, eject or rename is how the user mends that. The command is then
		// treated as one that only reads, and gets a warning in place of a refusal.
		if changes, err = link.CanRecover.Call(ctx, a.link, link.RecoveryTarget{Stack: stack}); err != nil {
			return err
		}
	}
	store, err := link.IdentifyStore.Call(ctx, a.link, link.None{})
	if err != nil && changes {
		return err
	}
	for _, file := range files {
		origin := unstored.Unstated
		if err == nil {
			origin = file.OriginIn(store, a.Store.Place())
		}
		key := unknownKey
		if secrets != nil && file.IsEncryptedWith(secrets) {
			key = sameKey
		} else if secrets != nil {
			key = otherKey
		}
		switch actionForSaved(origin, key, changes) {
		case ignoreFile:
		case warnOfOtherStore:
			_ = console.Notify(fmt.Sprintf("warning: %s has results for a stack %s with the same secrets key, in another store, %s (ID %s). They are not used here. "+
				"To put them back in that store, give the file to `plunge stack recover`, and name the store with --backend.",
				file.Path, stack, file.Store, storeIDOf(file)))
		case warnOfMissingResults:
			_ = console.Notify(fmt.Sprintf("warning: stack %s lacks results that an earlier run could not store. Put them back with: %s",
				stack, a.Start.Adapt(a.recoverCommand(file.Path, nil))))
		case refuseAsOtherStore:
			refused := a.refuseOtherStore(file, store)
			return refused.WithFix("%s\n%s", refused.Fix, howToGiveUp(file.Path))
		case leaveToUser:
			return a.recoveryRequired(file)
		case recoverResults:
			if err := resolve(file); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *agent) movesStack() bool {
	return a.Invocation.Is("stack", "adopt") || a.Invocation.Is("stack", "eject") || a.Invocation.Is("stack", "rename")
}

// storeIDOf is the ID by which the user is told of a file's store, and names it.
func storeIDOf(file *unstored.File) string { return cmp.Or(file.ID, file.Location) }

func (a *agent) refuseOtherStore(file *unstored.File, store protocol.StoreStamp) *refusal.Error {
	return refusal.New(refusal.RecoveryRefused, "results of stack %s were saved for another store than the one in use", file.Stack).
		About(file.Path, "saved for", file.Store+", ID "+storeIDOf(file), "in use", a.Store.String()+", ID "+store.ID).
		WithFix("Recover them in their own store: name it with --backend, or use the plunged that the failed run did.\n"+
			"If the store in use is that store, or has taken its place, run:\n  %s %s",
			a.recoverCommand(file.Path, nil), refusal.Command("--take-from-store", storeIDOf(file)))
}

func (a *agent) recoveryRequired(file *unstored.File) error {
	return refusal.New(refusal.UnstoredResults, "an earlier run of stack %s saved results that it could not store", file.Stack).
		About(file.Path).
		WithFix("If that run used this store, put its results back, and then run the command again:\n  %s\n%s",
			a.recoverCommand(file.Path, nil), howToGiveUp(file.Path))
}

// howToGiveUp is the advice on how to go on without a file's results.
func howToGiveUp(path string) string {
	return "To go on without these results, which may leave objects with no record, run:\n  " + refusal.Command("mv", path, path+".ignored")
}

// savedResults is the folder in which this machine's runs save the results that they could not store.
func (j Job) savedResults() (unstored.Folder, error) {
	home, err := j.Settings.Home.Get()
	return unstored.Folder(home.Unstored()), err
}
