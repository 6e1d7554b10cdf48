package provider

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/plunge-iac/plunge/internal/outcome"
	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/records"
)

// Set is the provider instances of one command. It is safe for concurrent use.
type Set struct {
	report *outcome.Reporter
	log    *slog.Logger
	// noListers is set by PLUNGE_LISTERS=false, which keeps plunge itself from calling any cloud.
	noListers bool
	// catalogs is keyed by a plugin's path and parameters, so the instances of one plugin share what it has said.
	catalogs parallel.Map[string, *catalogLoad]

	mu         sync.Mutex
	configured []*Instance
}

// NewSet returns an empty set, whose instances give their warnings to report. With noListers, [Instance.List] lists nothing.
func NewSet(report *outcome.Reporter, log *slog.Logger, noListers bool) *Set {
	return &Set{report: report, log: log, noListers: noListers}
}

// New returns an instance that is yet to be configured. The set does not list it until [Instance.NoteConfigured] is called.
func (s *Set) New(plugin Plugin) *Instance {
	p := &Instance{set: s, Plugin: plugin, guesser: guesser{turns: semaphore.NewWeighted(allTurns)}}
	p.cancelled, p.cancel = context.WithCancel(context.Background())
	return p
}

func (s *Set) add(p *Instance) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.configured = append(s.configured, p)
}

// All lists the instances that the engine has configured, the earliest first.
func (s *Set) All() []*Instance {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.configured)
}

// Of returns the instance that the engine last configured as a state's provider, or nil.
func (s *Set) Of(state *records.State) *Instance {
	// The ID alone decides, since an alias changes a provider's URN in the middle of an update.
	_, id := state.ProviderURN()
	for _, p := range slices.Backward(s.All()) {
		if p.ID() == id {
			return p
		}
	}
	return nil
}
