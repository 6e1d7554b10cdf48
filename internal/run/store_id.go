package run

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"golang.org/x/sync/singleflight"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// This file keeps a run from the objects that a stack of the same name has marked from another store.

// storeIdentity is the ID of a session's store, once something has needed it.
type storeIdentity struct {
	// requests lets many callers share one request to the store.
	requests singleflight.Group
	known    atomic.Pointer[diy.Identity]
}

// fetch makes a request for the ID, unless isKnown finds that an earlier one has answered.
func (i *storeIdentity) fetch(kind string, isKnown func(*diy.Identity) bool, request func() (diy.Identity, error)) error {
	_, err, _ := i.requests.Do(kind, func() (any, error) {
		if isKnown(i.known.Load()) {
			return nil, nil
		}
		identity, err := request()
		if err == nil {
			i.known.Store(&identity)
		}
		return nil, err
	})
	return err
}

// loadStoreID has to come before any marker is judged or made. It writes nothing.
func (s *Session) loadStoreID(ctx context.Context) error {
	return s.identity.fetch("read", func(known *diy.Identity) bool { return known != nil },
		func() (diy.Identity, error) { return s.backend.Identity(ctx) })
}

// keepStoreID stores the ID if it is only derived so far. It has to come before the ID is put on an object.
func (s *Session) keepStoreID(ctx context.Context) error {
	if err := s.loadStoreID(ctx); err != nil {
		return err
	}
	return s.identity.fetch("write", func(known *diy.Identity) bool { return known.Stored },
		func() (diy.Identity, error) { return s.backend.StoreIdentity(ctx, s.storeID()) })
}

// storeID is empty until [Session.loadStoreID] has succeeded. Every store marker then counts as another store's.
func (s *Session) storeID() string {
	if identity := s.identity.known.Load(); identity != nil {
		return identity.ID
	}
	return ""
}

// ownStores lists the IDs that the store marker of a record's object may have.
func (s *Session) ownStores(ownership records.Ownership) []string {
	return append([]string{s.storeID(), s.settings.TakeFromStore}, ownership.FormerStores...)
}

// inOtherStore reports whether the markers of an object that no record holds name another store.
func (s *Session) inOtherStore(tags markers.Tags) bool {
	return deletevet.Object{Markers: tags, Stores: s.ownStores(records.Ownership{})}.InOtherStore()
}

// storeMarkerFor returns the store marker for a resource whose inputs had those markers. An object that is marked
// already, and names no store, gets none: an upgrade of plunge alone must not change it.
func (u *Update) storeMarkerFor(ctx context.Context, urn resource.URN, had markers.Tags) (_ string, err error) {
	if had.Name(urn) && had.Store() == "" {
		return "", nil
	}
	if u.dryRun() || had.Store() != "" && had.Store() == u.session.storeID() {
		err = u.session.loadStoreID(ctx)
	} else {
		err = u.session.keepStoreID(ctx)
	}
	return u.session.storeID(), err
}

// formerStores returns the IDs of other stores that a record has to remember: those that it lists, and the one that
// this command takes over from, for as long as one of its objects may still have that marker.
func (o *openStack) formerStores(listed []string, states []*records.State) (remembered []string) {
	for _, state := range states {
		if len(listed) == 0 && o.session.settings.TakeFromStore == "" || !state.Manages() || !markers.InFamily(state.Type) {
			continue
		}
		switch live := o.markersOf(state); {
		case len(live) == 0:
			remembered = lists.AppendNew(remembered, listed...)
		case live.Store() == "" || live.Store() == o.session.storeID():
		case live.Store() == o.session.settings.TakeFromStore || slices.Contains(listed, live.Store()):
			remembered = lists.AppendNew(remembered, live.Store())
		}
	}
	return remembered
}

// storeThatMarked returns the ID of the store that an adopted state was last deployed from, or "" if it shows none.
func (o *openStack) storeThatMarked(state *records.State) string {
	if !markers.InFamily(state.Type) {
		return ""
	}
	return o.markersAmong(state.Type, state.Inputs).Store()
}

// keepStoreOutOfInputs keeps a refresh from putting another store's ID among a resource's inputs. The outputs still
// show it. An adoption takes the ID in the inputs for the one that the stack had, and must not learn a stranger's there.
func (s *Session) keepStoreOutOfInputs(urn resource.URN, recorded, refreshed *structpb.Struct) {
	if !markers.InFamily(urn.Type()) {
		return
	}
	family := markers.FamilyOf(urn.Type())
	if _, now := family.Find(refreshed); s.inOtherStore(now) {
		_, before := family.Find(recorded)
		markers.Rewrite(refreshed, now.WithStore(before.Store()))
	}
}

// takeFromStoreFlag is how a command is told to take over the objects that have those markers.
func takeFromStoreFlag(live markers.Tags) string {
	if strings.ContainsFunc(live.Store(), unicode.IsControl) {
		// Anyone who can tag an object chooses this text, and it goes to a terminal.
		return "--take-from-store <ID>"
	}
	return "--take-from-store " + refusal.Command(live.Store())
}

// otherStoreAdvice names the two ways on from an object that a stack of this name has marked from another store.
func (o *openStack) otherStoreAdvice() string {
	return fmt.Sprintf("This store's ID is %s. If the stack is kept in another store, log in to that one, with `plunge login <URL>`; "+
		"`plunge status` shows each store's ID.\nIf that store is gone for good, take the objects over, as shown. Its stack can then neither update nor delete them.",
		o.session.storeID())
}

// createMeetsOtherStore refuses a create whose object exists, marked from another store.
func (u *Update) createMeetsOtherStore(urn resource.URN, id string, live markers.Tags) *refusal.Error {
	return refusal.New(refusal.OtherStore, "objects of stack %s exist already, and their records are in another store", u.name).
		About(string(urn), "id", id, "marker", live.String(), "to take", u.command("up", takeFromStoreFlag(live))).
		WithFix("%s", u.otherStoreAdvice())
}
