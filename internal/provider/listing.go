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

// This file has a lister find the objects that have a stack's marker. A provider cannot list, so the job runs the cloud's own
// SDK with the provider's credentials. One listing serves all of an instance's creates.

// Listing is what a lister has found for one provider.
type Listing struct {
	listers.Listing
	asked listers.Request
	// began is zero if no lister has run.
	began time.Time
}

// Covers reports whether the listing has all of a type's marked objects that the cloud's index has.
func (l Listing) Covers(kind listers.Type) bool {
	return !l.began.IsZero() && kind.Listed() && (!kind.ListedApart() || slices.Contains(l.asked.Types, kind.Native)) &&
		!slices.ContainsFunc(l.Gaps, func(gap listers.Gap) bool { return concerns(gap, kind.Native) })
}

// concerns passes over a gap that is only in namespaces which the stack does not use.
func concerns(gap listers.Gap, natives ...string) bool {
	return !gap.Partial && (len(gap.Types) == 0 || slices.ContainsFunc(natives, func(native string) bool { return slices.Contains(gap.Types, native) }))
}

// lacks reports whether a listing with those interests would look somewhere that this one did not.
func (l Listing) lacks(wanted listers.Request) bool {
	beyond := func(asked, wanted []string, own string) bool {
		return slices.ContainsFunc(wanted, func(place string) bool { return place != own && !slices.Contains(asked, place) })
	}
	apart := slices.DeleteFunc(slices.Clone(wanted.Types), func(native string) bool {
		return !listers.Type{Package: l.asked.Package, Native: native}.ListedApart()
	})
	return beyond(l.asked.Types, apart, "") || beyond(l.asked.Regions, wanted.Regions, l.Scope.Region) ||
		beyond(l.asked.Projects, wanted.Projects, l.Scope.Account) ||
		len(l.Gaps) > 0 && beyond(l.asked.Namespaces, wanted.Namespaces, l.Scope.Namespace)
}

// survey keeps one provider instance's listing, which serves all its creates.
type survey struct {
	mu     sync.Mutex
	wanted listers.Request
	last   Listing
	// underWay is closed when the lister that is running has ended. It is nil if none is.
	underWay chan struct{}
}

// WantListed notes a marked resource's type, and where its inputs put it, so that the next listing looks there.
func (p *Instance) WantListed(kind listers.Type, inputs *structpb.Struct) {
	p.survey.mu.Lock()
	defer p.survey.mu.Unlock()
	AddInterest(&p.survey.wanted, kind, inputs)
}

// Interests returns all that [Instance.WantListed] has noted.
func (p *Instance) Interests() listers.Request {
	p.survey.mu.Lock()
	defer p.survey.mu.Unlock()
	return p.survey.wanted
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

// List returns a listing that has looked for what is wanted, and began no earlier than notBefore.
func (p *Instance) List(ctx context.Context, stack records.Stack, wanted listers.Request, notBefore time.Time) Listing {
	s := &p.survey
	if p.set.noListers {
		return Listing{}
	}
	if last, isEnough := s.awaitTurn(wanted, notBefore); isEnough {
		return last
	}
	var result Listing
	defer func() { s.finish(result) }()
	family := markers.FamilyOf(p.URN().Type())
	now := Listing{asked: p.Interests(), began: time.Now()}
	now.asked.Package, now.asked.Stack = family.Package, family.Usual.StackMarker(stack.String())
	var err error
	if now.asked.Config, err = json.Marshal(props.Plain(p.Config()).AsMap()); err == nil {
		now.Listing, err = p.Plugin.ListMarked(ctx, now.asked)
	}
	if ctx.Err() != nil {
		return Listing{}
	}
	p.set.log.Debug("listed the objects that have the stack's marker", "provider", p.URN(), "objects", len(now.Objects), "gaps", len(now.Gaps), "failed", err != nil, "took", time.Since(now.began))
	if err != nil {
		now.Gaps = []listers.Gap{{Why: err.Error()}}
	}
	const cost = "so an object whose record was lost may be created again, and is not reported"
	for _, gap := range now.Gaps {
		switch {
		case !concerns(gap, now.asked.Types...):
		case gap.Permission != "":
			p.set.report.Warn("the %s provider lacks the permission %s, %s", family.Package, gap.Permission, cost)
		default:
			p.set.report.Warn("the %s provider's objects could not be listed, %s: %s", family.Package, cost, gap.Why)
		}
	}
	result = now
	return now
}

// awaitTurn returns the last Listing if that is enough. If not, it is the caller's turn to run a lister, and then to call finish.
func (s *survey) awaitTurn(wanted listers.Request, notBefore time.Time) (_ Listing, isEnough bool) {
	for {
		s.mu.Lock()
		last, underWay := s.last, s.underWay
		isEnough = !last.began.IsZero() && !last.began.Before(notBefore) && !last.lacks(wanted)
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
func (s *survey) finish(result Listing) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !result.began.IsZero() {
		s.last = result
	}
	close(s.underWay)
	s.underWay = nil
}
