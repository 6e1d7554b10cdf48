// Package engine is a model of Pulumi's engine. It turns the resources that a program registers into the provider calls, journal
// entries and events that the stock CLI would make for them, with independent steps in parallel.
//
// The real engine listens on a socket and waits on locks, so it cannot run on the fake clock of package testing/synctest. This one
// waits only on channels and timers. TestTheModelEngineDoesWhatTheCLIDoes, in e2e/twin, compares the two.
//
// The package must not know how plunge stores a state, marks an object or vets a delete.
package engine

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/records"
)

// Options are the command and its flags.
type Options struct {
	IsPreview, IsDestroy bool
	// Refreshes is --refresh. With OnlyRefreshes as well, the command is `refresh`.
	Refreshes, OnlyRefreshes bool
	ContinuesOnError         bool
	// Targets, Excludes and Replaces are the URNs of --target, --exclude and --replace.
	Targets, Excludes, Replaces []resource.URN
	// WithDependents is --target-dependents or --exclude-dependents.
	WithDependents bool
}

// Provider is a configured provider process.
type Provider interface {
	Check(*rpc.CheckRequest) (*rpc.CheckResponse, error)
	Diff(*rpc.DiffRequest) (*rpc.DiffResponse, error)
	Create(*rpc.CreateRequest) (*rpc.CreateResponse, error)
	Read(*rpc.ReadRequest) (*rpc.ReadResponse, error)
	Update(*rpc.UpdateRequest) (*rpc.UpdateResponse, error)
	Delete(*rpc.DeleteRequest) error
}

// Host is all that is outside the engine: the provider plugins, the backend, the secrets key and the clock.
type Host interface {
	CheckConfig(provider *records.State) error
	// DiffConfig reports whether a provider's configuration changes, and whether that replaces the provider.
	DiffConfig(old, next *records.State) (changes, replaces bool)
	NewProviderID(resource.URN) resource.ID
	Configure(provider *records.State) (Provider, error)

	// Journal sends a batch of entries. The engine calls take when it is ready to send, to get those that have gathered by then.
	Journal(take func() []*journal.Entry) error
	// Event announces a step.
	Event(apitype.EngineEvent)

	Encrypt(plaintext string) string
	Decrypt(ciphertext string) (string, error)
	Now() time.Time
}

// Goal is what a program asks for in one registration. External and ID make it a `get`. Aliases are the URNs that it may have had.
type Goal struct {
	apitype.ResourceV3
	DeleteBeforeReplace *bool
}

// slot is a state, and the way in which journal entries refer to it: by its index in the base, or by the operation that made it.
type slot struct {
	*records.State
	index, operation *int64
	// isTaken is set for an old state once a registration has been matched with it.
	isTaken bool
	// condemnedBy is the replacement that deletes this state first, if there is one.
	condemnedBy *chain
}

// Engine is one preview, update, refresh or destroy.
type Engine struct {
	options Options
	host    Host
	// turn lets one registration at a time be planned, as the real engine's one planning goroutine does.
	turn chan struct{}
	// stopped is closed when no further step may begin.
	stopped  chan struct{}
	stopOnce sync.Once
	journal  sender

	// These need the turn.
	olds []*slot
	// registered has the URNs that the program has used. planned has the last chain of steps for each URN, old or new.
	registered map[resource.URN]bool
	planned    map[resource.URN]*chain
	// replaced, uncreated and chosen have the resources that are replaced, that a targeted run does not create, and that --target or
	// --exclude names, directly or as dependents.
	replaced, uncreated, chosen map[resource.URN]bool
	stackOutputs                map[string]any
	hasStackOutputs             bool

	// mu guards the rest, and every state's fields. It is never held during a wait.
	mu        sync.Mutex
	news      map[resource.URN]*slot
	providers map[string]Provider
	// deleting has the URNs whose deletes are planned. skipped has those whose steps have failed, and their dependents.
	deleting, skipped map[resource.URN]bool
	failedSteps       []step
	failure           error
	events            int
	operations        int64
}

// New returns an engine that starts from base, which it does not change.
func New(options Options, host Host, base *records.Snapshot) (*Engine, error) {
	e := &Engine{
		options: options, host: host, turn: make(chan struct{}, 1), stopped: make(chan struct{}), journal: sender{host: host},
		registered: map[resource.URN]bool{}, planned: map[resource.URN]*chain{}, replaced: map[resource.URN]bool{},
		uncreated: map[resource.URN]bool{}, chosen: map[resource.URN]bool{}, news: map[resource.URN]*slot{},
		providers: map[string]Provider{}, deleting: map[resource.URN]bool{}, skipped: map[resource.URN]bool{},
	}
	for i, stored := range base.Resources {
		state, err := e.decrypted(stored)
		if err != nil {
			return nil, err
		}
		e.olds = append(e.olds, &slot{State: state, index: new(int64(i))})
	}
	for _, urn := range slices.Concat(options.Targets, options.Excludes) {
		e.chosen[urn] = true
	}
	if !options.IsPreview {
		e.journal.add(&journal.Entry{JournalEntry: apitype.JournalEntry{Kind: apitype.JournalEntryKindSecretsManager, SecretsProvider: base.Secrets}})
	}
	return e, nil
}

// Run carries out the command, and returns its first failure. program calls [Engine.Register] and [Engine.RegisterOutputs], from any
// goroutines, and returns when they all have. It is not called for a destroy or a refresh.
func (e *Engine) Run(program func()) error {
	if e.options.Refreshes && len(e.olds) > 0 {
		e.refresh()
	}
	if !e.options.OnlyRefreshes && !e.isStopped() {
		if !e.options.IsDestroy {
			program()
		}
		if !e.isStopped() {
			e.deleteTheRest()
		}
		e.finishStackOutputs()
	}
	e.journal.flush()
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.failure
}

// Old returns the states that the program may be matched with, which are those that a refresh has left.
func (e *Engine) Old() (states []records.State) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, old := range e.olds {
		states = append(states, *old.State)
	}
	return states
}

// ErrInterrupted is the failure of a command that [Engine.Interrupt] has ended.
var ErrInterrupted = errors.New("the command was interrupted")

// Interrupt is Ctrl-C. The steps that have begun are finished.
func (e *Engine) Interrupt() { e.stop(ErrInterrupted) }

func (e *Engine) noteFailure(err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.failure == nil || errors.Is(err, ErrHung) {
		e.failure = err
	}
}

func (e *Engine) stop(err error) {
	e.noteFailure(err)
	e.stopOnce.Do(func() { close(e.stopped) })
}

func (e *Engine) isStopped() bool {
	select {
	case <-e.stopped:
		return true
	default:
		return false
	}
}

// ErrHung is the failure of a command that the real engine would never have ended.
var ErrHung = errors.New("the engine has waited for an hour for a step that will not come")

// hang is what the real engine does under --continue-on-error, when a replacement's first delete fails: it waits to be interrupted.
func (e *Engine) hang() {
	select {
	case <-e.stopped:
	case <-time.After(time.Hour):
		e.stop(ErrHung)
	}
}

// locked calls do with the mutex held.
func (e *Engine) locked(do func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	do()
}

// view returns a copy of a slot's state, which other goroutines may be changing.
func (e *Engine) view(s *slot) *records.State {
	e.mu.Lock()
	defer e.mu.Unlock()
	return new(*s.State)
}
