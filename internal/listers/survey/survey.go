// Package survey is what the clouds' listers share: it gathers one listing, and reads a provider's settings.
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
	// patience bounds a whole listing, which holds up a preview.
	patience = time.Minute
	// grace is for calls to say what they had not finished. A credential helper may never return.
	grace = 2 * time.Second

	longestWhy = 600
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

// Run decodes the provider's settings, and returns what look has found when it ends or time is up.
// An error from look is a gap for all types.
func Run[Settings any](ctx context.Context, request listers.Request, look func(context.Context, *Survey, Settings) error) listers.Listing {
	s := &Survey{stack: request.Stack, objects: map[string]listers.Object{}}
	var settings Settings
	if err := decode(request.Config, &settings); err != nil {
		s.Fail(err)
		return s.listing()
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	ended, abandoned := make(chan error, 1), make(chan struct{})
	go func() { ended <- look(ctx, s, settings) }()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, func() { close(abandoned) }) })()
	select {
	case err := <-ended:
		s.Fail(err)
	case <-abandoned:
		s.Fail(ctx.Err())
	}
	return s.listing()
}

// Locate sets the listing's scope.
func (s *Survey) Locate(scope listers.Scope) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scope = scope
}

// Conceal keeps the values out of every gap's reason.
func (s *Survey) Conceal(secrets ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.secrets = append(s.secrets, secrets...)
}

// See keeps an object if its tags have exactly the stack's marker. A cloud's own filter may be looser.
func (s *Survey) See(ref string, tags map[string]string) {
	if stack, marked := tags[markers.StackKey]; !marked || stack != s.stack {
		return
	}
	kept := maps.Clone(tags)
	maps.DeleteFunc(kept, func(key, _ string) bool { return !strings.HasPrefix(key, markers.KeyPrefix) })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.objects[ref] = listers.Object{Ref: ref, Markers: kept}
}

// Denied is a cloud's refusal for lack of a permission.
type Denied struct {
	Permission string
	Why        string
}

func (d *Denied) Error() string { return d.Why }

// CutAt ends an error's text at those words, after which an SDK quotes what a credential helper printed.
func CutAt(err error, words string) error {
	if before, _, quotes := strings.Cut(err.Error(), words); quotes {
		return errors.New(before + words)
	}
	return err
}

// Fail notes, unless err is nil, that those types could not be listed; with none, that all could not.
func (s *Survey) Fail(err error, types ...string) {
	denied, isDenied := errors.AsType[*Denied](err)
	switch {
	case err == nil:
	case isDenied:
		s.Miss(listers.Gap{Types: types, Permission: denied.Permission, Why: err.Error()})
	case errors.Is(err, context.DeadlineExceeded):
		s.Miss(listers.Gap{Types: types, Why: "the listing ran out of time"})
	default:
		s.Miss(listers.Gap{Types: types, Why: err.Error()})
	}
}

// Miss notes a gap. It joins one that lacks the same permission, or has the same reason.
func (s *Survey) Miss(gap listers.Gap) {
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

// printable returns the reason as one line with no secret.
func (s *Survey) printable(why string) string {
	for _, secret := range s.secrets {
		if secret != "" {
			why = strings.ReplaceAll(why, secret, mask.Placeholder)
		}
	}
	why = strings.Join(strings.Fields(why), " ")
	if len(why) > longestWhy {
		why = strings.ToValidUTF8(why[:longestWhy], "") + "..."
	}
	return why
}

// EachPage visits the pages of a list until there are no more, or one cannot be fetched.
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
