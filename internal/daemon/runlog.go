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

// runLog is the host.Overseer of one link. It writes the run's events to plunged's log and metrics, and tells package host which
// stacks the job may use. It logs names, such as stacks and URNs, but never a property's value, a resource's ID or a provider's
// message, since those may be secrets.
type runLog struct {
	allowed AllowedStacks
	log     *slog.Logger
	metrics *metrics

	mu sync.Mutex
	// logged holds the refusals so far. A run that is refused gets the same answer to each later request, which is logged once.
	logged map[string]bool
}

// newRunLog counts a run as active until [runLog.Ended], and gives it a random ID that ties its log lines together.
func (d *Daemon) newRunLog(peer string) *runLog {
	d.metrics.active.Inc()
	log := d.config.Log.With("run", strings.ToLower(rand.Text()[:12]), "peer", peer)
	return &runLog{allowed: d.config.Allowed, log: log, metrics: d.metrics, logged: map[string]bool{}}
}

func (r *runLog) Serves(stack records.Stack) bool { return r.allowed.Allows(stack) }

func (r *runLog) Greeted(runner records.Runner) {
	r.log.Info("run started", "user", runner.User, "host", runner.Host, "ciJob", runner.CIJob)
}

func (r *runLog) Changed(change backend.Change) {
	r.metrics.changes.WithLabelValues(change.Operation, string(change.Result)).Inc()
	r.log.Info("change", "stack", change.Stack.String(), "operation", change.Operation, "urn", change.URN, "result", change.Result)
}

// Failed logs and counts err if it is one of plunge's refusals or an exceeded limit, once for each distinct one. It ignores any
// other error, whose text may hold a secret.
func (r *runLog) Failed(err error) {
	name, cause, subjects := "LimitExceeded", err.Error(), []string{}
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		name, cause = string(refused.Name), refused.Cause
		for _, item := range refused.Items {
			subjects = append(subjects, item.Subject)
		}
	} else if !errors.Is(err, limits.ErrExceeded) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if key := fmt.Sprint(name, cause, subjects); !r.logged[key] {
		r.logged[key] = true
		r.metrics.refusals.WithLabelValues(name).Inc()
		r.log.Warn("refusal", "name", name, "cause", cause, "subjects", subjects)
	}
}

func (r *runLog) Ended(outcome protocol.Outcome) {
	for _, update := range outcome.Updates {
		r.log.Info("update", "stack", update.Stack.String(), "kind", update.Info.Kind, "result", update.Info.Result)
	}
	if outcome.Failure != "" {
		r.metrics.unstored.Inc()
		r.log.Error("state was not stored whole; the job's output says why")
	}
	r.log.Info("run ended")
	r.metrics.runs.Inc()
	r.metrics.active.Dec()
}

func (r *runLog) Log() *slog.Logger { return r.log }
