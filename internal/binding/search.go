package binding

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/advice"
	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/marking"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/released"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// relistEvery is how often an index that may lag is asked again.
const relistEvery = 3 * time.Second

// Search looks, ahead of one create, for an object that is the resource's already, or is in its way.
type Search struct {
	steps.Finding

	update   *steps.Update
	provider *provider.Instance
	plan     marking.Plan
	urn      resource.URN
	inputs   *structpb.Struct
	step     steps.Begun

	// matches are the objects that have the resource's markers and no record.
	matches []*rpc.ReadResponse
	// nameTaken is set if an object that is known not to be the resource's has the name.
	nameTaken bool
	// inUse is the object that would make the create fail, if there is nothing to bind.
	inUse *namesake
	// tried holds the IDs that have been read.
	tried map[string]bool
}

func newSearch(u *steps.Update, p *provider.Instance, plan marking.Plan, urn resource.URN, inputs *structpb.Struct) *Search {
	s := &Search{update: u, provider: p, plan: plan, urn: urn, inputs: inputs, tried: map[string]bool{}}
	s.ImportProvider = providerToImportWith(p)
	if begun := u.Table.Row(urn).Begun; begun != nil {
		s.step = *begun
		return s
	}
	// A preview has no journal, so it goes by the records.
	s.step.Expected = u.ExpectedMarkers(urn)
	if record := u.Start.Records[urn]; record != nil {
		s.step.InterruptedCreates = slices.DeleteFunc(slices.Clone(record.Pending), func(o records.Operation) bool { return !recorded.IsCreate(o) })
	}
	// Nor does a preview show ignoreChanges, but an interrupted create has the one that the program had then.
	for _, operation := range s.step.InterruptedCreates {
		s.step.IgnoreChanges = operation.Resource.IgnoreChanges
	}
	return s
}

// run fails only if it is cancelled.
func (s *Search) run(ctx context.Context) error {
	ctx, cancel := s.provider.UntilCancelled(ctx)
	defer cancel()
	u, kind, began := s.update, s.plan.Kind(), time.Now()
	interruptedCreates := len(s.step.InterruptedCreates) > 0
	// While the record is whole, whatever else has its markers is a copy, or was left on purpose.
	lost := interruptedCreates || u.Start.Current(s.urn) == nil && len(s.step.Olds) == 0
	// An object that a program names is found by that name, so a costly listing adds nothing.
	var wanted listers.Request
	if byName := kind.ReadByName() && s.plan.Naming.By == records.NamedByProgram; lost && (!kind.Costly() || !byName) {
		s.provider.WantListed(kind, s.inputs)
		provider.AddInterest(&wanted, kind, s.inputs)
	}
	// A listing from before a takeover may lack what the dead run went on to make.
	var notBefore time.Time
	if interruptedCreates {
		notBefore = began
	}
	listing := s.provider.List(ctx, u.Stack.Name, wanted, notBefore)
	named := s.readByName(ctx, listing.Scope)
	for wait := u.Settings.IndexWait; lost && s.Refused == nil; {
		s.readListed(ctx, listing)
		if named || len(s.matches) > 0 || !interruptedCreates || u.Command.IsPreview || !listing.Covers(kind) || time.Since(began) >= wait {
			break
		}
		if notBefore.Equal(began) {
			u.Report.Notify(ctx, fmt.Sprintf("a run ended while it was creating %s; waiting up to %s for the cloud's index to show its object", s.urn, wait))
		}
		u.Log.Debug("waiting for the cloud's index to show the object of an interrupted create", "urn", s.urn, "waited", time.Since(began), "limit", wait)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case notBefore = <-time.After(relistEvery):
		}
		listing = s.provider.List(ctx, u.Stack.Name, wanted, notBefore)
	}
	s.Thorough = named || len(s.matches) > 0 || listing.Covers(kind)
	s.conclude()
	return ctx.Err()
}

func (s *Search) conclude() {
	if s.Refused != nil {
		return
	}
	if len(s.matches) == 0 {
		s.refuseNameInUse()
		return
	}
	if s.ID = s.matches[0].Id; len(s.matches) == 1 {
		return
	}
	s.Refused = refusal.New(refusal.Collision, "%d objects have the markers of one resource, and no record holds any", len(s.matches))
	for _, match := range s.matches {
		s.Refused.About(string(s.urn), append([]string{"id", match.Id}, s.update.HowToFree(s.provider, s.urn, match.Id, s.plan.Tags)...)...)
	}
	s.Refused = s.Refused.WithFix("Free all but the true one, which takes their markers off. The next run binds the one that is left.")
}

// readByName reads the IDs that this create and those that were cut short would give, since indexes lag.
// It reports whether that leaves nothing for an index to find.
func (s *Search) readByName(ctx context.Context, scope listers.Scope) (conclusive bool) {
	id, conclusive := s.idFor(s.inputs, scope), true
	for _, operation := range s.step.InterruptedCreates {
		// Inputs that cannot be decrypted give no ID.
		inputs, _ := s.update.Stack.Keys.Plain(operation.Resource.Inputs)
		earlier := s.idFor(inputs, scope)
		if conclusive = conclusive && earlier != ""; earlier != "" && earlier != id {
			s.consider(ctx, earlier, []string{earlier}, true)
		}
	}
	if id == "" || !s.plan.Naming.IsPredictable() && len(s.step.InterruptedCreates) == 0 {
		return conclusive && len(s.step.InterruptedCreates) > 0
	}
	live, err := s.read(ctx, id)
	// Most creates fail by themselves on a name that is taken.
	if err != nil && s.plan.Kind().Upserts() {
		s.ID, s.Refused, s.Unreadable = id, s.update.Advice().UnreadableOwner(s.urn, id, provider.Message(err)), true
	} else if err == nil {
		s.judgeNamesake(ctx, live)
	}
	return conclusive && err == nil
}

func (s *Search) read(ctx context.Context, id string) (*rpc.ReadResponse, error) {
	s.tried[id] = true
	return provider.ReadByID(ctx, s.provider.Client, s.urn, id)
}

// idFor returns the ID that an object with those inputs would have, or "" if that cannot be told.
func (s *Search) idFor(inputs *structpb.Struct, scope listers.Scope) string {
	if name := s.plan.Described.Name; name.IsID {
		return props.Text(inputs, name.Path)
	}
	unknown := false
	id := s.plan.Kind().IDFor(func(names ...string) string {
		path := strings.Join(names, ".")
		unknown = unknown || props.IsUnknown(props.At(inputs, path))
		return props.Text(inputs, path)
	}, scope)
	// A default must not stand in for what a preview does not know.
	if unknown {
		return ""
	}
	return id
}

func (s *Search) readListed(ctx context.Context, listing provider.Listing) {
	kind := s.plan.Kind()
	for _, object := range listing.Objects {
		if s.Refused == nil && markers.Tags(object.Markers).Name(s.urn) {
			s.consider(ctx, object.Ref, kind.IDsOf(object, listing.Scope), kind.Listed())
		}
	}
}

// consider reads a candidate by the first of its IDs that the provider knows. Unless they are sure, they are guesses.
func (s *Search) consider(ctx context.Context, ref string, ids []string, sure bool) {
	var failure error
	for _, id := range ids {
		if s.tried[id] {
			continue
		}
		if live, err := s.read(ctx, id); err != nil {
			failure = err
		} else if !provider.Observe(s.urn, live).Gone {
			s.accept(ctx, live)
			return
		}
	}
	if failure != nil && sure {
		s.doubt(ref, failure)
	} else if failure != nil {
		s.update.Report.Warn("%s has the markers of %s, and could not be read as one. If it is that resource's, import it, with its ID: %s",
			ref, s.urn, s.update.Advice().Import(s.urn, "<id>"))
	}
}

func (s *Search) doubt(ref string, failure error) {
	s.Unreadable, s.Importable = true, false
	s.Refused = refusal.New(refusal.BindRefused, "an object may be a resource's already, and cannot be read").
		About(string(s.urn), "object", ref, "cause", provider.Message(failure)).
		WithFix("Fix the cause, and run the command again. If the object is known to be gone, run once with: %s", s.update.Advice().RecordOwned(s.urn.Type()))
}

// accept takes a live object as a match if it has the resource's markers, and no record has or had it.
// If the stack has let go of it, it returns the note of that.
func (s *Search) accept(ctx context.Context, live *rpc.ReadResponse) (note *records.Record) {
	if provider.IsTerminating(live) || !provider.Observe(s.urn, live).Markers.Name(s.urn) || s.update.Start.StateOfObject(s.urn.Type(), live.Id, live.Properties) != nil ||
		slices.ContainsFunc(s.matches, func(match *rpc.ReadResponse) bool { return recorded.SameID(s.urn, match.Id, live.Id) }) {
		return nil
	}
	note, err := released.Find(ctx, s.update.Stack, s.urn.Type(), live.Id)
	object := s.step.Expected
	switch object.Markers = provider.Observe(s.urn, live).Markers; {
	case err != nil:
		s.doubt(live.Id, err)
	case note != nil:
	case object.InOtherStore():
		s.ID, s.Refused = live.Id, refusal.New(refusal.OtherStore, "objects of stack %s exist already, and their records are in another store", s.update.Stack.Name).
			About(string(s.urn), "id", live.Id, "marker", object.Markers.String(), "to take", s.update.Advice().Command("up", advice.TakeFromStoreFlag(object.Markers))).
			WithFix("%s", s.update.Advice().OtherStore())
	default:
		s.matches = append(s.matches, live)
	}
	return note
}
