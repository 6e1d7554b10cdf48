package simulation

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// This file checks P5: whatever the race has left, the stack can be deployed with nothing to unlock. The user does only what plunge tells
// them to, and only where the model can see that plunge is right.

func (w *world) settle(racers []*process) {
	for _, o := range w.cloud.live() {
		if o.ownTags != nil && o.markedBy == nil {
			o.setByHand("tags", o.ownTags)
			for _, other := range w.cloud.live() {
				other.hasDouble = other.hasDouble || other.createdAs == o.createdAs && other.kind == vpcType
			}
		}
	}
	time.Sleep(justBefore)
	w.checkNoObjectIsLost()
	w.finishCommands(racers)
	at := mainStack
	if w.mirrorOf(renamedStack).exists() {
		at = renamedStack
	}
	for _, p := range racers {
		for _, saved := range p.outcome.Unstored {
			w.reach(branchGroup, "results are saved, since the store has failed")
			if w.recovers && w.broken == nil {
				w.recover(&command{name: "recover", verb: recoverRun, at: p.at, saved: &saved})
			}
		}
	}
	next := &command{name: "next", verb: up, at: at, program: w.last}
	p := w.deploy(next)
	// A restore tells its user to compare the cloud with the state, since it changes only the state.
	hasRestored := slices.ContainsFunc(racers, func(p *process) bool { return p.verb == restore })
	if w.broken == nil && w.disagreement(at) != "" && (p.hasTold("up --refresh") || p.hasTold("something has been added") || hasRestored) {
		w.reach(adviceGroup, "run up --refresh")
		p = w.deploy(&command{name: "refresh", verb: up, at: at, program: w.last, refreshes: true})
	}
	if w.broken != nil {
		return
	}
	if problem := w.disagreement(at); problem != "" {
		p.breaks("P5", "the state and the cloud do not agree: %s", problem)
	}
	if w.destroys {
		p = w.deploy(&command{name: "last", verb: destroy, at: at})
		if left := w.mirrorOf(at).states; len(left) > 0 {
			p.breaks("P5", "a destroy has left %s in the state", left[0].URN)
		}
	} else {
		w.checkNothingIsLeftToDo(at)
	}
	w.checkNoObjectIsLost()
	if w.checksLog && w.broken == nil {
		w.checkLog(at)
	}
}

// checkNothingIsLeftToDo checks P6 for a second `up`, which must write nothing.
//
// The exception is a rename that a dead run has left half done. No run waits for that run's lease just to tidy its record. So a run may
// take a lease and then give way, and the first run that finds the record free writes it.
func (w *world) checkNothingIsLeftToDo(at place) {
	anyRecord := func(is func(*records.Record) bool) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(w.mirrorOf(at).records)), is)
	}
	if anyRecord(func(r *records.Record) bool { return r.MovedTo != "" && w.reserver(r) == nil }) {
		w.mustSucceed(&command{name: "tidy", verb: up, at: at, program: w.last})
	}
	isReserved := anyRecord(func(r *records.Record) bool { return w.reserver(r) != nil })
	p := w.mustSucceed(&command{name: "again", verb: up, at: at, program: w.last})
	if writes := p.trail.writes; len(p.trail.changed) > 0 || writes > p.trail.leaseWrites || writes > 0 && !isReserved {
		p.breaks("P6", "a run that had nothing to do made %d writes and %d calls", writes, len(p.trail.changed))
	}
}

func (p *process) hasTold(text string) bool {
	return slices.ContainsFunc(p.told, func(told string) bool { return strings.Contains(told, text) })
}

// runAlone runs a command with no faults, while no other runs. It may have to wait for a dead run's lease, and for the index.
func (w *world) runAlone(c *command) (*process, error) {
	m, limit := w.mirrorOf(c.at), lease.Timeout+5*time.Second
	if c.verb == move || c.verb == stackRename {
		limit += lease.Timeout
	}
	maps.DeleteFunc(m.isHalfImported, func(id string, _ bool) bool { return len(m.holders(id)) <= 1 })
	for _, record := range m.records {
		limit += time.Duration(min(1, len(record.Pending))) * (indexWait + 5*time.Second)
	}
	p := w.newProcess(c, false)
	err := p.run()
	if took := time.Since(p.started); took > limit {
		p.breaks("P5", "a command on its own took %s", took)
	}
	m.leftBy[c.name] = m.states
	return p, err
}

func (w *world) mustSucceed(c *command) *process {
	p, err := w.runAlone(c)
	p.failsIf(err)
	return p
}

// failsIf breaks P5 if a command that ran on its own has failed.
func (p *process) failsIf(err error) {
	name := "an error"
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		name = string(refused.Name)
	}
	if err != nil {
		p.breaks("P5", "`"+string(p.verb)+"` failed on its own, with "+name+": %v", err)
	}
}

// finishCommands runs again each command that was cut short, and has left a stack in the middle of a move or a change of key.
func (w *world) finishCommands(racers []*process) {
	for _, p := range slices.Backward(racers) {
		isUnfinished := slices.ContainsFunc(w.mirrors, func(m *mirror) bool {
			if secrets := m.single(records.KindSecrets); p.verb == changeKey {
				return m.place == p.at && secrets != nil && secrets.KeyChange != nil && stacks.ParseMove(m.single(records.KindHandover)) == nil
			}
			unfinished := stacks.ParseMove(m.single(records.KindHandover))
			if p.verb == restore {
				return unfinished != nil && unfinished.Command == stacks.Restoring(p.at.stack, p.point).Command
			}
			if p.verb == move && p.urn == "" {
				return false
			}
			return unfinished != nil && strings.HasPrefix(unfinished.Command, "plunge "+string(p.verb)) && strings.Contains(unfinished.Command, string(p.urn))
		})
		if isUnfinished && w.broken == nil {
			w.reach(adviceGroup, "finish "+string(p.verb))
			again, err := w.runAlone(&command{name: p.name + "-again", verb: p.verb, at: p.at, subject: p.subject, urn: p.urn, point: p.point})
			if _, isRefusal := errors.AsType[*refusal.Error](err); isRefusal && again.hasTold("has been called off") {
				w.reach(branchGroup, "a move that was cut short is called off")
			} else if refusal.Is(err, refusal.NoEarlierState) && slices.ContainsFunc(racers, (*process).mayHaveMissedTheLog) && strings.Contains(err.Error(), "stack import") {
				w.reach(adviceGroup, "import the state that a restore has left")
				w.mustSucceed(&command{name: "import", verb: stackImport, at: p.at})
			} else {
				again.failsIf(err)
			}
		}
	}
}

// mayHaveMissedTheLog reports whether the process's faults can have let it change a record that the log has no copy of.
func (p *process) mayHaveMissedTheLog() bool {
	f := p.faults
	return (p.verb == up || p.verb == destroy || p.verb == refresh) && (f.pausedAt > 0 || f.cutOffAt > 0 || f.flakyStore || f.slowStore)
}

// recover stores saved results. That is refused if another run has got to their resources since, or the stack has gone.
func (w *world) recover(c *command) {
	p, err := w.runAlone(c)
	if err == nil {
		w.reach(adviceGroup, "recover saved results")
	} else if !refusal.Is(err, refusal.RecoveryRefused) && w.mirrorOf(c.at).exists() {
		p.breaks("P5", "saved results could not be recovered: %v", err)
	}
}

// deploy runs `up` or `destroy` until it succeeds. Each refusal on the way has to be right, and the user has to be able to resolve it.
func (w *world) deploy(c *command) *process {
	for attempt := 1; ; attempt++ {
		p, err := w.runAlone(c)
		if err == nil || w.broken != nil {
			return p
		}
		next := *c
		if refused, ok := errors.AsType[*refusal.Error](err); !ok && !c.refreshes && p.hasTold("is gone, and is not created again") {
			w.reach(adviceGroup, "run up --refresh")
			next.refreshes = true
		} else if id := w.replacedUnderFixedName(c.at); !ok && id != "" && strings.Contains(err.Error(), "EntityAlreadyExists") {
			w.reach(adviceGroup, "clear away a replaced object that has the name of a new one")
			w.trace("user", "deletes %s", id)
			w.cloud.remove(id, 0)
		} else if !ok || attempt > len(letters) || !w.resolve(c, refused) {
			p.failsIf(err)
			return p
		}
		next.name, c = fmt.Sprint(strings.TrimRight(c.name, "0123456789"), attempt+1), &next
	}
}

// replacedUnderFixedName returns a replaced object that has the name which the program gives to its resource's next one, or "" if there is none. Either
// a delete-first replacement has retained it, or it awaits deletion, which comes after the creates. Stock Pulumi fails on such a program too.
func (w *world) replacedUnderFixedName(at place) string {
	for _, state := range w.mirrorOf(at).states {
		o := w.cloud.objects[string(state.ID)]
		if o == nil || !state.Delete && (!state.PendingReplacement || !state.RetainOnDelete) {
			continue
		}
		if slices.ContainsFunc(w.last.resources, func(d declared) bool {
			return d.letter == letterOf(state.URN) && d.hasFixedName && o.text("name") == d.fixedName()
		}) {
			return o.id
		}
	}
	return ""
}

// resolve does what a refusal asks for, and reports whether the refusal was right.
func (w *world) resolve(c *command, refused *refusal.Error) (wasRight bool) {
	m := w.mirrorOf(c.at)
	if refused.Name == refusal.EmptyRefresh {
		w.reach(adviceGroup, "refresh, since all objects are gone")
		gone := slices.DeleteFunc(slices.Clone(m.states), func(state *records.State) bool { return !state.Manages() || w.cloud.objects[string(state.ID)] != nil })
		w.mustSucceed(&command{name: "empty", verb: refresh, at: c.at})
		return len(gone) >= provider.SuspiciouslyManyGone
	}
	for _, item := range refused.Items {
		i := slices.IndexFunc(item.Facts, func(fact refusal.Fact) bool { return fact.Label == "id" })
		if i < 0 {
			return false
		}
		if id := item.Facts[i].Value; w.cloud.objects[id] == nil {
			heir := slices.IndexFunc(w.mirrors, func(other *mirror) bool { return other != m && other.store == m.store && len(other.holders(id)) > 0 })
			if wasRight = refused.Name == refusal.OverwriteRefused && heir >= 0; !wasRight {
				return false
			}
			w.reach(adviceGroup, "refresh the stack that a deleted object had moved to")
			w.mustSucceed(&command{name: "heir", verb: refresh, at: w.mirrors[heir].place})
			continue
		}
		o := w.cloud.objects[item.Facts[i].Value]
		isRecorded := len(m.holders(o.id)) > 0
		isAnothers := !isOwn(o, m, resource.URN(item.Subject)) || o.markers().Store() != w.stores[m.store].id
		switch refused.Name {
		case refusal.BindRefused, refusal.Collision:
			// The object is from a program that has since changed in a way that replaces it, or there are two.
			wasRight = !isRecorded && !isAnothers && (len(refused.Items) > 1 || w.wouldReplace(o, m))
		case refusal.DeleteRefused, refusal.OverwriteRefused, refusal.OtherStore, refusal.NameInUse:
			// An interrupted create may have left the object under a name that the resource no longer has.
			isInTheWay := refused.Name == refusal.OverwriteRefused || refused.Name == refusal.NameInUse
			// The markers of an object that two resources share name only one of them.
			marked := o.markers().Resource()
			isShared := (slices.Contains(o.racingURNs, marked) || len(m.holders(o.id)) > 1) && marked != resource.URN(item.Subject)
			wasRight = isAnothers || isShared || !isRecorded && (o.isLetGo || isInTheWay && o.createdAs != resource.URN(item.Subject))
		default:
			return false
		}
		if !wasRight {
			return false
		}
		w.reach(adviceGroup, "clear away the object of a "+string(refused.Name))
		w.trace("user", "deletes %s", o.id)
		w.cloud.remove(o.id, 0)
	}
	return wasRight
}

// wouldReplace reports whether the last program has inputs for an object's resource that only a replacement can give it.
func (w *world) wouldReplace(o *object, m *mirror) bool {
	// A race may have left a resource in the state under two names. The program's own is the one that counts.
	idOf := func(letter byte) string {
		urn := w.last.urnOf(m.stack, letter)
		if i := slices.IndexFunc(m.states, func(state *records.State) bool { return state.URN == urn && !state.Delete }); i >= 0 {
			return string(m.states[i].ID)
		}
		return m.idOf(letter)
	}
	return slices.ContainsFunc(w.last.resources, func(d declared) bool {
		inputs := d.inputs(idOf)
		anchor, _ := inputs["anchor"].(string)
		return d.letter == letterOf(o.createdAs) && (inputs["zone"] != o.text("zone") || anchor != o.text("anchor") || d.hasFixedName && inputs["name"] != o.text("name"))
	})
}
