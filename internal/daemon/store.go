package daemon

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/storeurl"
)

// recheckEvery is how long a check of the bucket's settings is trusted. Someone may change them while the daemon runs.
const recheckEvery = 5 * time.Minute

// store is the one store that a daemon serves.
type store struct {
	url     storeurl.URL
	options storeurl.Options
	waivers string
	notify  func(string)

	mu      sync.Mutex
	opener  *storeurl.Opener
	checked time.Time
}

// openStore opens the store once at startup, so that a daemon with an unusable store fails before it listens.
func openStore(ctx context.Context, config Config) (s *store, warnings []string, err error) {
	s = &store{options: config.StoreOptions, waivers: config.Waivers, notify: func(text string) { config.Log.Warn("store", "warning", text) }}
	if _, warnings, err = (&storeurl.Opener{Options: s.options, Notify: s.notify}).Open(ctx, config.Store, storeurl.Request{Waivers: s.waivers}); err != nil {
		return nil, nil, err
	}
	// If the store's directory or table goes missing later, jobs get an error and not a new, empty store.
	s.url = config.Store.WithoutCreating()
	return s, warnings, nil
}

// open opens the daemon's store for a job, and refuses a job whose backend URL names another store. The URL's options and the
// waivers are the daemon's own, whatever the job has sent.
func (s *store) open(ctx context.Context, greeting link.Greeting) (diy.Backend, []string, error) {
	if !storeurl.IsPlunge(greeting.Store) || !s.url.Matches(greeting.Store, "/") {
		return diy.Backend{}, nil, storeurl.OtherStore("the job", greeting.Store, s.url)
	}
	// The opener shares its cloud storage clients between jobs, so they must not be tied to this job's context.
	backend, warnings, err := s.currentOpener().Open(context.WithoutCancel(ctx), s.url, storeurl.Request{Waivers: s.waivers, Changes: greeting.Changes})
	if refused, ok := errors.AsType[*refusal.Error](err); ok && refused.Name == refusal.ContractRefused {
		refused.Fix += "\nThe store is plunged's, so only plunged's own URL or environment can waive a setting."
	}
	if strings.TrimSpace(greeting.Waivers) != "" && greeting.Waivers != s.waivers {
		warnings = append(warnings, storeurl.WaiversVariable+" has no effect in a job: only plunged can waive a check of its bucket")
	}
	return backend, warnings, err
}

// currentOpener returns the opener that the jobs share. An opener checks the bucket only once, so it is replaced when it is older
// than recheckEvery.
func (s *store) currentOpener() *storeurl.Opener {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.opener == nil || time.Since(s.checked) > recheckEvery {
		s.opener, s.checked = &storeurl.Opener{Options: s.options, Notify: s.notify}, time.Now()
	}
	return s.opener
}
