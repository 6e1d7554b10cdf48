package binding

import (
	"context"
	"errors"
	"slices"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/plunge-iac/plunge/internal/catalog"
	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/markers"
)

// This file reads the objects that a listing shows with the resource's markers. A listing can be out of date, and has the cloud's name for
// an object and not the provider's ID, so only a read that shows those markers counts.

// candidate is an object that may be the resource's, and what the reads of it have shown so far.
type candidate struct {
	// ref names it in messages, as by its ARN.
	ref string
	listers.Readings
	// isExplained is set once a read has found it, or has shown that it is gone.
	isExplained bool
	// failure is the error of a read, if any has failed.
	failure error
}

// readListed reads each listed object that has the resource's markers. It tries the IDs that the type is known to have, and only if those
// give nothing to bind does it go on to guesses.
func (s *Search) readListed(ctx context.Context, listing provider.Listing) {
	var unfound []*candidate
	for _, object := range listing.Objects {
		if s.Refused != nil || !markers.Tags(object.Markers).NamesResource(s.urn) || s.seen[object.Ref] {
			continue
		}
		s.seen[object.Ref] = true
		c := &candidate{ref: object.Ref, Readings: s.kind.ReadingsOf(object, inputOf(s.inputs), listing.Scope)}
		if !s.readKnownIDs(ctx, c) {
			unfound = append(unfound, c)
		}
	}
	if len(s.matches) > 0 {
		// An object that has no form to go by is still read, so that a second one with the same markers is noticed.
		unfound = slices.DeleteFunc(unfound, func(c *candidate) bool { return !c.IsFormless })
	}
	for _, c := range unfound {
		if s.Refused == nil && !s.readGuesses(ctx, c) && !c.isExplained {
			s.giveUpOn(c)
		}
	}
}

// readKnownIDs reads a candidate by the first of its known IDs that the provider finds, and reports whether there was one. A read that fails
// refuses the create, unless it was the ID that the provider did not accept.
func (s *Search) readKnownIDs(ctx context.Context, c *candidate) (found bool) {
	if found = s.readAny(ctx, c, c.IDs, s.read); !found && c.failure != nil && !errors.Is(c.failure, provider.ErrWrongID) {
		s.refuseUnreadable(c.ref, c.failure)
	}
	c.isExplained = len(c.IDs) > 0 && c.failure == nil
	return found
}

// readGuesses is readKnownIDs for the guesses, where a read that fails costs nothing more.
func (s *Search) readGuesses(ctx context.Context, c *candidate) (found bool) {
	found = s.readAny(ctx, c, c.Guesses, s.readGuess)
	// A guess that was not read at all, as when that was denied, may have been the right one.
	wasNotRead := c.failure != nil && !errors.Is(c.failure, provider.ErrWrongID)
	if c.IsFormless && !found && wasNotRead && !s.isOfAnotherType(c) {
		s.refuseUnreadable(c.ref, c.failure)
	}
	c.isExplained = c.isExplained && !wasNotRead || c.IsFormless && c.failure == nil || s.Refused != nil
	return found
}

// readAny reads the IDs in turn, until one gives an object that has the resource's markers.
func (s *Search) readAny(ctx context.Context, c *candidate, ids []string, read func(context.Context, string) (*rpc.ReadResponse, error)) (found bool) {
	for _, id := range ids {
		live, err := read(ctx, id)
		if err != nil {
			// An error that leaves the matter open counts for more than one about the ID.
			if c.failure == nil || errors.Is(c.failure, provider.ErrWrongID) {
				c.failure = err
			}
			continue
		}
		// A wrong ID can be that of another object, so one with other markers does not end the search.
		if seen := provider.Observe(s.urn, live); !seen.Gone && seen.Markers.NamesResource(s.urn) {
			// An object that the stack has let go of still has its name, which may be the one that the create is about to use.
			if name := s.plan.Naming.Name; s.addIfMatch(ctx, live) != nil && name != "" && props.Text(live.Properties, s.plan.Described.Name.Path) == name {
				s.nameTaken = true
			}
			return true
		}
	}
	return false
}

// giveUpOn deals with a listed object that no ID has found. It may be the resource's all the same, unless it is of another type and has only
// had the tags copied to it, as a volume has from its instance.
func (s *Search) giveUpOn(c *candidate) {
	if len(s.matches) > 0 || s.isOfAnotherType(c) {
		return
	}
	s.isUnsure = true
	if c.failure != nil {
		s.update.Report.Warn("%s has the markers of %s, and could not be read as one, so plunge will create another object. "+
			"If it is that resource's, import it, with its ID: %s", c.ref, s.urn, s.update.Advice().ImportCommand(s.urn, "<id>"))
	}
}

func (s *Search) isOfAnotherType(c *candidate) bool {
	return len(c.IDs) == 0 && len(listers.NativeTypes(s.kind.Package, listers.Object{Ref: c.ref})) > 0
}

// read reads an ID of a form that the type is known to have.
func (s *Search) read(ctx context.Context, id string) (*rpc.ReadResponse, error) {
	if catalog.Of(s.kind.Native).CrashesIfAbsent {
		return s.readGuess(ctx, id)
	}
	return s.readOnce(id, func() (*rpc.ReadResponse, error) { return provider.ReadByID(ctx, s.provider.Client, s.urn, id) })
}

// readGuess reads an ID that the provider may not expect.
func (s *Search) readGuess(ctx context.Context, id string) (*rpc.ReadResponse, error) {
	return s.readOnce(id, func() (*rpc.ReadResponse, error) { return s.provider.ReadGuess(ctx, s.urn, id) })
}

// answer is what a provider has said of an ID.
type answer struct {
	live *rpc.ReadResponse
	err  error
}

// readOnce returns what an earlier read of the ID has given, if there was one.
func (s *Search) readOnce(id string, read func() (*rpc.ReadResponse, error)) (*rpc.ReadResponse, error) {
	a, wasRead := s.answers[id]
	if !wasRead {
		a.live, a.err = read()
		s.answers[id] = a
	}
	return a.live, a.err
}
