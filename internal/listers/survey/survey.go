// Package survey does the part of making a listing that is the same for every cloud: it reads the provider's settings,
// limits the time, and collects the results of concurrent calls. A listing holds the cloud objects that carry a stack's
// markers (the tags or labels that plunge adds), and gaps, which say what types could not be listed and why. Each
// cloud's lister calls [Run] with a function that makes the API calls.
//
// It must not know of any one cloud.
package survey

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/mask"
	"github.com/plunge-iac/plunge/markers"
)

const (
	// timeLimit bounds a whole listing, since a preview waits for it.
	timeLimit = time.Minute
	// gracePeriod is how long after the time limit the calls get to report what they had not finished. After that they
	// are abandoned, since a credential helper may never return.
	gracePeriod = 2 * time.Second

	maxReasonLength = 600
)

// Survey gathers one listing. Its methods may be called from many goroutines.
type Survey struct {
	stack string

	mu      sync.Mutex
	scope   listers.Scope
	objects map[string]listers.Object
	gaps    []listers.Gap
	secrets []string
}

// Run makes one listing. It decodes the provider's settings, calls look, and returns what look has added to the survey
// by the time that it ends or runs out of time. An error from look becomes a gap for all types. So does a configuration
// that cannot be decoded or has an unknown value, and look is then not called.
func Run[Settings any](ctx context.Context, request listers.Request, look func(context.Context, *Survey, Settings) error) listers.Listing {
	s := &Survey{stack: request.Stack, objects: map[string]listers.Object{}}
	var settings Settings
	if err := decode(request.Config, &settings); err != nil {
		s.AddError(err)
		return s.listing()
	}
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	ended, abandoned := make(chan error, 1), make(chan struct{})
	go func() { ended <- look(ctx, s, settings) }()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(gracePeriod, func() { close(abandoned) }) })()
	select {
	case err := <-ended:
		s.AddError(err)
	case <-abandoned:
		s.AddError(ctx.Err())
	}
	return s.listing()
}

// SetScope records where the provider's objects live, such as the account and region. A lister may call it again as it
// learns more; each call replaces the whole scope.
func (s *Survey) SetScope(scope listers.Scope) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scope = scope
}

// AddSecrets names values, such as tokens, that are to be masked in the reason of every gap.
func (s *Survey) AddSecrets(secrets ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.secrets = append(s.secrets, secrets...)
}

// AddObject adds an object to the listing if its plunge-stack tag exactly equals the requested stack. That is checked
// here since a cloud's own filter may be looser. Of the tags, only plunge's markers are kept. ref is the cloud's own name
// for the object, such as an ARN; adding the same ref again replaces the earlier entry.
func (s *Survey) AddObject(ref string, tags map[string]string) {
	if stack, marked := tags[markers.StackKey]; !marked || stack != s.stack {
		return
	}
	kept := maps.Clone(tags)
	maps.DeleteFunc(kept, func(key, _ string) bool { return !strings.HasPrefix(key, markers.KeyPrefix) })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.objects[ref] = listers.Object{Ref: ref, Markers: kept}
}

// Denied is the error for a call that the cloud refused for lack of a permission. [Survey.AddError] turns it into a gap
// that names the permission.
type Denied struct {
	Permission string
	Why        string
}

func (d *Denied) Error() string { return d.Why }

// CutAfter cuts an error's text off after the given words. Use it where an SDK goes on to quote what a credential helper
// printed, which may be a secret.
func CutAfter(err error, words string) error {
	if before, _, quotes := strings.Cut(err.Error(), words); quotes {
		return errors.New(before + words)
	}
	return err
}

// AddError adds a gap for the given types, or for all types if none is given. It does nothing if err is nil.
// Types are named as in [listers.Type.Native].
func (s *Survey) AddError(err error, types ...string) {
	denied, isDenied := errors.AsType[*Denied](err)
	switch {
	case err == nil:
	case isDenied:
		s.AddGap(listers.Gap{Types: types, Permission: denied.Permission, Why: err.Error()})
	case errors.Is(err, context.DeadlineExceeded):
		s.AddGap(listers.Gap{Types: types, Why: "the listing ran out of time"})
	default:
		s.AddGap(listers.Gap{Types: types, Why: err.Error()})
	}
}

// AddGap adds a gap to the listing. Gaps that lack the same permission, or have the same reason, are merged into one
// that covers the types of both. A gap that is [listers.Gap.Partial] is never merged with one that is not.
func (s *Survey) AddGap(gap listers.Gap) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.gaps, func(known listers.Gap) bool {
		return known.Permission == gap.Permission && known.Partial == gap.Partial && (gap.Permission != "" || known.Why == gap.Why)
	})
	switch {
	case i < 0:
		s.gaps = append(s.gaps, gap)
	case len(gap.Types) == 0:
		s.gaps[i] = gap
	case len(s.gaps[i].Types) > 0:
		s.gaps[i].Types = slices.Concat(s.gaps[i].Types, gap.Types)
	}
}

func (s *Survey) listing() listers.Listing {
	s.mu.Lock()
	defer s.mu.Unlock()
	listing := listers.Listing{
		Scope:   s.scope,
		Objects: slices.SortedFunc(maps.Values(s.objects), func(a, b listers.Object) int { return cmp.Compare(a.Ref, b.Ref) }),
	}
	for _, gap := range s.gaps {
		gap.Types, gap.Why = lists.Union(gap.Types), s.printable(gap.Why)
		listing.Gaps = append(listing.Gaps, gap)
	}
	slices.SortFunc(listing.Gaps, func(a, b listers.Gap) int { return cmp.Compare(a.Why, b.Why) })
	return listing
}

// printable returns the reason as one line of limited length, with the values given to [Survey.AddSecrets] masked.
// The caller must hold s.mu.
func (s *Survey) printable(why string) string {
	for _, secret := range s.secrets {
		if secret != "" {
			why = strings.ReplaceAll(why, secret, mask.Placeholder)
		}
	}
	why = strings.Join(strings.Fields(why), " ")
	if len(why) > maxReasonLength {
		why = strings.ToValidUTF8(why[:maxReasonLength], "") + "..."
	}
	return why
}

// EachPage visits the pages of a list until there are no more, or one cannot be fetched. more and next are the
// methods of an SDK's pager that report whether a page is left and fetch it.
func EachPage[Page any](ctx context.Context, more func() bool, next func(context.Context) (Page, error), visit func(Page)) error {
	for more() {
		page, err := next(ctx)
		if err != nil {
			return err
		}
		visit(page)
	}
	return nil
}
