package provider

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// This file finds the objects that have a stack's marker, so that one whose record was lost is not created again, and can be reported.
// A provider cannot list them, so the job runs a lister, which calls the cloud's own SDK with the provider's credentials. That is slow,
// so one listing is shared by all of an instance's creates.

// Listing is what a lister has found for one provider, and where it could not look. The zero value stands for no listing at all.
type Listing struct {
	listers.Listing
	// asked is the request that the lister was given.
	asked listers.Request
	// began is zero if no lister has run.
	began time.Time
}

// Covers reports whether the lister looked for objects of that type, and nothing kept it from seeing them. If so, an object that the
// listing lacks does not exist, or is too new for the cloud's search index to have it.
func (l Listing) Covers(kind listers.Type) bool {
	return !l.began.IsZero() && kind.IsListable() && (!kind.IsListedApart() || slices.Contains(l.asked.Types, kind.Native)) &&
		!slices.ContainsFunc(l.Gaps, func(gap listers.Gap) bool { return mayHide(gap, kind.Native) })
}

// mayHide reports whether a gap in a listing may hide the stack's objects of any of those types, given by [listers.Type.Native]. A gap
// that names no types is in all of them. A partial gap hides none, since it is only in Kubernetes namespaces that the stack does not use.
func mayHide(gap listers.Gap, natives ...string) bool {
	return !gap.Partial && (len(gap.Types) == 0 || slices.ContainsFunc(natives, func(native string) bool { return slices.Contains(gap.Types, native) }))
}

// fallsShortOf reports whether a listing for wanted would look somewhere that this one did not. Every listing has the provider's own
// region, project or namespace, and all types but those that take calls of their own. Namespaces matter only if there was a gap, since the
// lister otherwise saw the whole cluster.
func (l Listing) fallsShortOf(wanted listers.Request) bool {
	beyond := func(asked, wanted []string, providerDefault string) bool {
		return slices.ContainsFunc(wanted, func(place string) bool { return place != providerDefault && !slices.Contains(asked, place) })
	}
	apart := slices.DeleteFunc(slices.Clone(wanted.Types), func(native string) bool {
		return !listers.Type{Package: l.asked.Package, Native: native}.IsListedApart()
	})
	return beyond(l.asked.Types, apart, "") || beyond(l.asked.Regions, wanted.Regions, l.Scope.Region) ||
		beyond(l.asked.Projects, wanted.Projects, l.Scope.Account) ||
		len(l.Gaps) > 0 && beyond(l.asked.Namespaces, wanted.Namespaces, l.Scope.Namespace)
}

// sharedListing keeps an instance's latest listing, and lets only one lister run for it at a time.
type sharedListing struct {
	mu sync.Mutex
	// wanted is all that [Instance.NoteInterest] has noted. Each listing asks for the whole of it.
	wanted listers.Request
	last   Listing
	// underWay is closed when the lister that is running has ended. It is nil if none is.
	underWay chan struct{}
}

// NoteInterest notes a marked resource's type, and where its inputs put it, so that the next listing looks there.
func (p *Instance) NoteInterest(kind listers.Type, inputs *structpb.Struct) {
	p.listing.mu.Lock()
	defer p.listing.mu.Unlock()
	AddInterest(&p.listing.wanted, kind, inputs)
}

// Interests returns the types, regions, projects and namespaces that [Instance.NoteInterest] has noted.
func (p *Instance) Interests() listers.Request {
	p.listing.mu.Lock()
	defer p.listing.mu.Unlock()
	return p.listing.wanted
}

// AddInterest adds to a request a type, and the region, project or namespace that a resource's inputs name.
func AddInterest(request *listers.Request, kind listers.Type, inputs *structpb.Struct) {
	add := func(list *[]string, pkg, path string) {
		if place := props.Text(inputs, path); kind.Package == pkg && place != "" {
			*list = lists.AppendNew(*list, place)
		}
	}
	request.Package, request.Types = kind.Package, lists.AppendNew(request.Types, kind.Native)
	add(&request.Regions, "aws", "region")
	add(&request.Projects, "gcp", "project")
	add(&request.Namespaces, "kubernetes", "metadata.namespace")
}

// List returns a listing of the objects that have the stack's marker. It reuses the last one if that looked for all that is wanted, and
// began no earlier than notBefore. Otherwise it runs a lister for all the [Instance.Interests]. wanted itself is not sent to the lister,
// so the caller must first have noted it with [Instance.NoteInterest]. The instance must be a configured provider of a family.
//
// List does not fail. What could not be listed is a gap in the listing, and the user is warned if it is in a type of interest. If listers
// are turned off or ctx ends, the listing is the zero value, which covers nothing.
func (p *Instance) List(ctx context.Context, stack records.Stack, wanted listers.Request, notBefore time.Time) Listing {
	s := &p.listing
	if p.set.noListers {
		return Listing{}
	}
	if last, isEnough := s.awaitTurn(wanted, notBefore); isEnough {
		return last
	}
	var result Listing
	defer func() { s.finish(result) }()
	family := markers.FamilyOf(p.URN().Type())
	listing := Listing{asked: p.Interests(), began: time.Now()}
	listing.asked.Package, listing.asked.Stack = family.Package, family.Usual.StackMarker(stack.String())
	var err error
	if listing.asked.Config, err = json.Marshal(props.Plain(p.Config()).AsMap()); err == nil {
		listing.Listing, err = p.Plugin.ListMarked(ctx, listing.asked)
	}
	if ctx.Err() != nil {
		return Listing{}
	}
	p.set.log.Debug("listed the objects that have the stack's marker", "provider", p.URN(), "objects", len(listing.Objects), "gaps", len(listing.Gaps), "failed", err != nil, "took", time.Since(listing.began))
	if err != nil {
		listing.Gaps = []listers.Gap{{Why: err.Error()}}
	}
	const cost = "so an object whose record was lost may be created again, and is not reported"
	for _, gap := range listing.Gaps {
		switch {
		case !mayHide(gap, listing.asked.Types...):
		case gap.Permission != "":
			p.set.report.Warn("the %s provider lacks the permission %s, %s. To have plunge look for such objects, give the provider's credentials that permission.",
				family.Package, gap.Permission, cost)
		default:
			p.set.report.Warn("the %s provider's objects could not be listed, %s: %s", family.Package, cost, gap.Why)
		}
	}
	result = listing
	return listing
}

// LastListing returns the last listing that [Instance.List] has made, or the zero value if it has made none.
func (p *Instance) LastListing() Listing {
	p.listing.mu.Lock()
	defer p.listing.mu.Unlock()
	return p.listing.last
}

// awaitTurn waits until no lister is running, and returns the last listing if that is enough. If not, it is the caller's turn to run a
// lister, and then to call finish.
func (s *sharedListing) awaitTurn(wanted listers.Request, notBefore time.Time) (_ Listing, isEnough bool) {
	for {
		s.mu.Lock()
		last, underWay := s.last, s.underWay
		isEnough = !last.began.IsZero() && !last.began.Before(notBefore) && !last.fallsShortOf(wanted)
		if underWay == nil && !isEnough {
			s.underWay = make(chan struct{})
		}
		s.mu.Unlock()
		if underWay == nil {
			return last, isEnough
		}
		<-underWay
	}
}

// finish keeps a lister's result, unless the lister was cancelled, and lets the next caller go on.
func (s *sharedListing) finish(result Listing) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !result.began.IsZero() {
		s.last = result
	}
	close(s.underWay)
	s.underWay = nil
}
