package simulation

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/session"
	"github.com/plunge-iac/plunge/records"
)

// This file runs a command of any kind, and has those that need no engine. Each of them plans, waits at its prompt, and then acts.

// errNothingToDo is for a command whose resource the stack does not have.
var errNothingToDo = errors.New("the stack has nothing for this command")

// run runs the process's command to its end.
func (p *process) run() (err error) {
	w := p.world
	w.locked(func() { p.trace("starts %s on %s %s", p.line(), p.at, p.program) })
	if p.verb == up || p.verb == preview || p.verb == refresh || p.verb == destroy {
		err = p.runEngine()
	} else {
		s := p.newSession(protocol.Settings{ReplacesState: p.verb == stackImport, AllowsMissingReferences: p.verb == stackImport || p.verb == stateDelete}, nil)
		ctx, stopProviders := context.WithCancel(p.ctx)
		err = p.runWithoutEngine(ctx, s)
		stopProviders()
		p.close(s)
	}
	w.locked(func() {
		p.trail.hasEnded = true
		p.trace("ends: %v", err)
		if err == nil && p.outcome.Failure == "" {
			p.checkDurable(p.trail.results, "was in a run that succeeded")
		}
		if !p.isRacing {
			return
		}
		for name, isGiven := range p.options() {
			if isGiven {
				w.reach(optionGroup, name)
			}
		}
		result := "failed"
		if refused, ok := errors.AsType[*refusal.Error](err); p.isKilled {
			result = "killed"
		} else if ok {
			result = string(refused.Name)
		} else if err == nil {
			result = "succeeded"
			w.reach(commandGroup, string(p.verb))
		}
		w.reach(resultGroup, result)
	})
	return err
}

// close ends a session, and shows its outcome to the user.
func (p *process) close(s *session.Session) {
	outcome := s.Close(p.ctx)
	p.world.locked(func() {
		if p.isKilled {
			return
		}
		p.outcome = outcome
		p.tell(append(outcome.Warnings, outcome.Failure)...)
		if outcome.Refusal != nil {
			p.tell(outcome.Refusal.Error())
		}
	})
}

func (p *process) runWithoutEngine(ctx context.Context, s *session.Session) error {
	stack := p.at.stack
	switch p.verb {
	case stackInit:
		return s.Stacks.CreateStack(ctx, stack, nil)
	case recoverRun:
		_, err := s.Stacks.Recover(ctx, *p.saved)
		return err
	case stackRename:
		return s.Stacks.Rename(ctx, stack, renamedStack.stack)
	case stackImport, stateDelete:
		return p.editState(ctx, s)
	case claim, release:
		return p.retag(ctx, s)
	case move:
		return p.move(ctx, s)
	case restore:
		return p.restore(ctx, s)
	default:
		return p.changeKey(ctx, s)
	}
}

// subjectURN returns the URN that the command's resource has in the store now, as a user would look it up.
func (p *process) subjectURN() (urn resource.URN, err error) {
	p.world.locked(func() {
		if p.urn == "" {
			for _, state := range p.world.mirrorOf(p.at).states {
				if letterOf(state.URN) == p.subject {
					p.urn = state.URN
				}
			}
		}
		if urn = p.urn; urn == "" {
			err = errNothingToDo
		}
	})
	return urn, err
}

// editState exports the state and imports it again. For `state delete` that lacks a resource and its dependents.
func (p *process) editState(ctx context.Context, s *session.Session) error {
	snapshot, err := s.Stacks.Export(ctx, p.at.stack)
	if err == nil {
		err = p.wait(p.prompt)
	}
	if err != nil {
		return err
	}
	// The state goes through the CLI, which makes a copy.
	deployment, err := snapshot.Deployment()
	if err == nil {
		snapshot, err = records.ParseDeployment(deployment)
	}
	if err != nil {
		return err
	}
	going := map[records.Reference]bool{}
	snapshot.Resources = slices.DeleteFunc(snapshot.Resources, func(state *records.State) bool {
		if p.verb == stateDelete && letterOf(state.URN) == p.subject || slices.ContainsFunc(state.Needs(), func(need records.Reference) bool { return going[need] }) {
			going[records.Reference(state.URN)] = true
		}
		return going[records.Reference(state.URN)]
	})
	return s.Stacks.Import(ctx, p.at.stack, snapshot)
}

func (p *process) retag(ctx context.Context, s *session.Session) (err error) {
	request := protocol.RetagRequest{Stack: p.at.stack, Release: p.verb == release}
	if request.Release {
		if request.URN, err = p.subjectURN(); err != nil {
			return err
		}
	}
	plan, err := s.Objects.PlanRetag(ctx, request)
	if err != nil {
		return err
	}
	p.world.locked(func() { p.trail.readAt = time.Now() })
	if err = p.wait(p.prompt); err == nil {
		err = plan.Apply(ctx)
	}
	if refused := plan.Report().Refusal; err == nil && refused != nil {
		return s.Report.NoteError(refused)
	}
	return err
}

func (p *process) move(ctx context.Context, s *session.Session) error {
	urn, err := p.subjectURN()
	if err != nil {
		return err
	}
	plan, err := s.Objects.PlanMove(ctx, protocol.MoveRequest{From: p.at.stack, To: otherStack.stack, URNs: []resource.URN{urn}})
	if err == nil {
		err = p.wait(p.prompt)
	}
	if err != nil {
		return err
	}
	return plan.Apply(ctx)
}

func (p *process) restore(ctx context.Context, s *session.Session) error {
	if p.point.IsZero() {
		last, err := s.Store.RunLog(p.at.stack).LastNumber(ctx)
		if err != nil {
			return err
		}
		p.point = protocol.Point{Run: max(1, last-p.choice%2), Before: p.choice%4 < 2}
	}
	request := protocol.RestoreRequest{Stack: p.at.stack, To: p.point}
	plan, err := s.Stacks.Restore(ctx, request)
	if err == nil {
		err = p.wait(p.prompt)
	}
	if request.Confirmed = plan.Digest; err == nil {
		_, err = s.Stacks.Restore(ctx, request)
	}
	return err
}

func (p *process) changeKey(ctx context.Context, s *session.Session) error {
	key, err := s.Stacks.Key(ctx, p.at.stack)
	if err == nil {
		err = p.wait(p.prompt)
	}
	if err != nil {
		return err
	}
	request := protocol.KeyChangeRequest{Stack: p.at.stack, From: key.Secrets, To: passphrase("v1:" + p.name)}
	if key.Previous != nil {
		request.From, request.To = key.Previous, *key.Secrets
	}
	_, err = s.Stacks.ChangeKey(ctx, request, func() error { return nil })
	return err
}
