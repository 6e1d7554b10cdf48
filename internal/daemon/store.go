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

// servedStores are the stores that the daemon's operator has listed, the main one first. Nothing that a job sends adds to them.
type servedStores []*store

// find returns the store that a job's URL names, or nil.
func (all servedStores) find(url string) *store {
	for _, s := range all {
		if storeurl.IsPlunge(url) && s.url.Matches(url, "/") {
			return s
		}
	}
	return nil
}

func (all servedStores) urls() (urls []string) {
	for _, s := range all {
		urls = append(urls, s.url.String())
	}
	return urls
}

// open opens the store that a job has named, and refuses one that is not served.
func (all servedStores) open(ctx context.Context, greeting link.Greeting) (diy.Backend, []string, error) {
	if s := all.find(greeting.Store); s != nil {
		return s.open(ctx, greeting)
	}
	return diy.Backend{}, nil, storeurl.OtherStore("the job", greeting.Store, all.urls()...)
}

// store is one store that a daemon serves.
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
func openStore(ctx context.Context, config Config, url storeurl.URL) (s *store, warnings []string, err error) {
	s = &store{options: config.StoreOptions, waivers: config.Waivers, notify: func(text string) { config.Log.Warn("store", "warning", text) }}
	if _, warnings, err = (&storeurl.Opener{Options: s.options, Notify: s.notify}).Open(ctx, url, storeurl.Request{Waivers: s.waivers}); err != nil {
		return nil, nil, err
	}
	// If the store's directory or table goes missing later, jobs get an error and not a new, empty store.
	s.url = url.WithoutCreating()
	return s, warnings, nil
}

// open opens the store for a job. The URL's options and the waivers are the daemon's own, whatever the job has sent.
func (s *store) open(ctx context.Context, greeting link.Greeting) (diy.Backend, []string, error) {
	// The opener shares its cloud storage clients between jobs, so they must not be tied to this job's context.
	backend, warnings, err := s.currentOpener().Open(context.WithoutCancel(ctx), s.url, storeurl.Request{Waivers: s.waivers, Changes: greeting.Changes})
	if refused, ok := errors.AsType[*refusal.Error](err); ok && refused.Name == refusal.ContractRefused {
		refused.Fix += "\nThe store is plunged's, so only plunged's own URL or environment can waive a setting."
	}
	if strings.TrimSpace(greeting.Waivers) != "" && greeting.Waivers != s.waivers {
		warnings = append(warnings, storeurl.WaiversVariable+" has no effect in a job: only plunged can waive a check of its bucket. "+
			"Unset it in the job, and set it for plunged if the waiver is meant.")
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

// examine makes the checks of `plunge doctor`. With isOneOfMany, each says which store it is about.
func (s *store) examine(ctx context.Context, isOneOfMany bool) []storeurl.Check {
	checks := s.url.Examine(ctx, s.options, s.waivers)
	for i := range checks {
		if isOneOfMany {
			checks[i].Detail = s.url.String() + ": " + checks[i].Detail
		}
	}
	return checks
}
