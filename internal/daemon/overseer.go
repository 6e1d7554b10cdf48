package daemon

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"github.com/plunge-iac/plunge/internal/access"
	"github.com/plunge-iac/plunge/internal/backend"
	"github.com/plunge-iac/plunge/internal/grants"
	"github.com/plunge-iac/plunge/internal/limits"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// overseer is the host.Overseer of one link. It writes the run's events to plunged's log and metrics, and tells package host what
// the job's grant allows. It logs names, such as stacks and URNs, but never a property's value, a resource's ID or a provider's
// message, since those may be secrets.
type overseer struct {
	grant   grants.Grant
	stores  servedStores
	log     *slog.Logger
	metrics *metrics

	mu sync.Mutex
	// logged holds the refusals so far. A run that is refused gets the same answer to each later request, which is logged once.
	logged map[string]bool
}

// newOverseer counts a run as active until [overseer.Ended], and gives it a random ID that ties its log lines together.
func (d *Daemon) newOverseer(peer string, grant grants.Grant) *overseer {
	d.metrics.active.Inc()
	log := d.config.Log.With("run", strings.ToLower(rand.Text()[:12]), "peer", peer)
	return &overseer{grant: grant, stores: d.stores, log: log, metrics: d.metrics, logged: map[string]bool{}}
}

func (r *overseer) Rights() access.Rights { return r.grant.Rights }

func (r *overseer) CheckStore(url string) error {
	// A store that is not served at all is refused when it is opened.
	if served := r.stores.find(url); served != nil && !r.grant.AllowsStore(served.url) {
		return refusal.New(refusal.NotGranted, "plunged has given %s no rights to the store %s", r.grant.Rights.Identity, served.url).
			WithFix("Check the job's token, or have the grant's `stores` changed in plunged's --grants file.")
	}
	return nil
}

func (r *overseer) Greeted(runner records.Runner) {
	r.log.Info("run started", "user", runner.User, "host", runner.Host, "ciJob", runner.CIJob, "identity", runner.Identity, "grantLevel", r.grant.Rights.Level.String())
}

func (r *overseer) Changed(change backend.Change) {
	r.metrics.changes.WithLabelValues(change.Operation, string(change.Result)).Inc()
	r.log.Info("change", "stack", change.Stack.String(), "operation", change.Operation, "urn", change.URN, "result", change.Result)
}

// Failed logs and counts err if it is one of plunge's refusals or an exceeded limit, once for each distinct one. It ignores any
// other error, whose text may hold a secret.
func (r *overseer) Failed(err error) {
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

func (r *overseer) Ended(outcome protocol.Outcome) {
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

func (r *overseer) Log() *slog.Logger { return r.log }
