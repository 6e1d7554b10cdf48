package daemon

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"github.com/plunge-iac/plunge/internal/backend"
	"github.com/plunge-iac/plunge/internal/limits"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// audit oversees one link. It logs names, and never a value, an ID or a provider's words: those may be secrets.
type audit struct {
	allowed Stacks
	log     *slog.Logger
	metrics *metrics

	mu sync.Mutex
	// logged holds the refusals so far. One sticks, and answers every later request.
	logged map[string]bool
}

func (d *Daemon) newAudit(peer string) *audit {
	d.metrics.active.Inc()
	log := d.config.Log.With("run", strings.ToLower(rand.Text()[:12]), "peer", peer)
	return &audit{allowed: d.config.Allowed, log: log, metrics: d.metrics, logged: map[string]bool{}}
}

func (a *audit) Serves(stack records.Stack) bool { return a.allowed.Has(stack) }

func (a *audit) Greeted(runner records.Runner) {
	a.log.Info("run started", "user", runner.User, "host", runner.Host, "ciJob", runner.CIJob)
}

func (a *audit) Changed(change backend.Change) {
	a.metrics.changes.WithLabelValues(change.Operation, string(change.Result)).Inc()
	a.log.Info("change", "stack", change.Stack.String(), "operation", change.Operation, "urn", change.URN, "result", change.Result)
}

func (a *audit) Failed(err error) {
	name, cause, subjects := "LimitExceeded", err.Error(), []string{}
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		name, cause = string(refused.Name), refused.Cause
		for _, item := range refused.Items {
			subjects = append(subjects, item.Subject)
		}
	} else if !errors.Is(err, limits.ErrExceeded) {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if key := fmt.Sprint(name, cause, subjects); !a.logged[key] {
		a.logged[key] = true
		a.metrics.refusals.WithLabelValues(name).Inc()
		a.log.Warn("refusal", "name", name, "cause", cause, "subjects", subjects)
	}
}

func (a *audit) Ended(outcome protocol.Outcome) {
	for _, update := range outcome.Updates {
		a.log.Info("update", "stack", update.Stack.String(), "kind", update.Info.Kind, "result", update.Info.Result)
	}
	if outcome.Failure != "" {
		a.metrics.unstored.Inc()
		a.log.Error("state was not stored whole; the job's output says why")
	}
	a.log.Info("run ended")
	a.metrics.runs.Inc()
	a.metrics.active.Dec()
}

func (a *audit) Log() *slog.Logger { return a.log }
