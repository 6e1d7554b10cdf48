package run

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// relistEvery is how often an index that may lag is asked again.
const relistEvery = 3 * time.Second

// search looks, ahead of one create, for an object that is the resource's already, or is in its way.
type search struct {
	provider *Provider
	update   *Update
	checked  checked
	urn      resource.URN
	inputs   *structpb.Struct
	step     step

	finding
	matches []*rpc.ReadResponse
	// nameTaken is set if an object that is known not to be the resource's has the name.
	nameTaken bool
	// inUse is the object that would make the create fail, if there is nothing to bind.
	inUse *namesake
	tried map[string]bool
}

func (p *Provider) newSearch(u *Update, c checked, urn resource.URN, inputs *structpb.Struct) *search {
	s := &search{provider: p, update: u, checked: c, urn: urn, inputs: inputs, tried: map[string]bool{}}
	s.importProvider = p.providerToImportWith()
	r := u.table.row(urn)
	if s.step = r.step(); r.begun == nil {
		// A preview has no journal.
		s.step.claim = u.claimTo(u.holds.ownership(urn), urn)
		if record := u.holds.records[urn]; record != nil {
			s.step.interruptedCreates = slices.DeleteFunc(slices.Clone(record.Pending), func(o records.Operation) bool {
				return o.Type != apitype.OperationTypeCreating
			})
		}
		// Nor does it show ignoreChanges, but an interrupted create has the one that the program had then.
		for _, operation := range s.step.interruptedCreates {
			s.step.ignored = operation.Resource.IgnoreChanges
		}
	}
	return s
}

// run fails only if it is cancelled.
func (s *search) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.provider.cancelled, cancel)()
	u, kind, began := s.update, s.checked.kind(), time.Now()
	interruptedCreates := len(s.step.interruptedCreates) > 0
	// While the record is whole, whatever else has its markers is a copy, or was left on purpose.
	lost := interruptedCreates || u.holds.current(s.urn) == nil && len(s.step.olds) == 0
	// An object that a program names is found by that name, so a costly listing adds nothing.
	var wanted listers.Request
	if byName := kind.ReadByName() && s.checked.naming.By == records.NamedByProgram; lost && (!kind.Costly() || !byName) {
		s.provider.survey.want(kind, s.inputs)
		addInterest(&wanted, kind, s.inputs)
	}
	// A listing from before a takeover may lack what the dead run went on to make.
	var notBefore time.Time
	if interruptedCreates {
		notBefore = began
	}
	listing := s.provider.listFor(ctx, u.name, wanted, notBefore)
	named := s.readByName(ctx, listing.Scope)
	for wait := u.session.settings.IndexWait; lost && s.refused == nil; {
		s.readListed(ctx, listing)
		if named || len(s.matches) > 0 || !interruptedCreates || u.dryRun() || !listing.covers(kind) || time.Since(began) >= wait {
			break
		}
		if notBefore.Equal(began) {
			u.session.agent.Notify(ctx, fmt.Sprintf("a run ended while it was creating %s; waiting up to %s for the cloud's index to show its object", s.urn, wait))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case notBefore = <-time.After(relistEvery):
		}
		listing = s.provider.listFor(ctx, u.name, wanted, notBefore)
	}
	s.thorough = named || len(s.matches) > 0 || listing.covers(kind)
	s.conclude()
	return ctx.Err()
}

func (s *search) conclude() {
	if s.refused != nil {
		return
	}
	if len(s.matches) == 0 {
		s.refuseNameInUse()
		return
	}
	if s.id = s.matches[0].Id; len(s.matches) == 1 {
		return
	}
	s.refused = refusal.New(refusal.Collision, "%d objects have the markers of one resource, and no record holds any", len(s.matches))
	for _, match := range s.matches {
		s.refused.About(string(s.urn), append([]string{"id", match.Id}, s.update.toFree(s.provider, s.urn, match.Id, s.checked.tags)...)...)
	}
	s.refused = s.refused.WithFix("Free all but the true one, which takes their markers off. The next run binds the one that is left.")
}

// readByName reads the IDs that this create and those that were cut short would give, since indexes lag.
// It reports whether that leaves nothing for an index to find.
func (s *search) readByName(ctx context.Context, scope listers.Scope) (conclusive bool) {
	id, conclusive := s.idFor(s.inputs, scope), true
	for _, operation := range s.step.interruptedCreates {
		// Inputs that cannot be decrypted give no ID.
		inputs, _ := s.update.forProvider(operation.Resource.Inputs)
		earlier := s.idFor(inputs, scope)
		if conclusive = conclusive && earlier != ""; earlier != "" && earlier != id {
			s.consider(ctx, earlier, []string{earlier}, true)
		}
	}
	if id == "" || !s.checked.naming.predictable() && len(s.step.interruptedCreates) == 0 {
		return conclusive && len(s.step.interruptedCreates) > 0
	}
	live, err := s.read(ctx, id)
	// Most creates fail by themselves on a name that is taken.
	if err != nil && s.checked.kind().Upserts() {
		s.id, s.refused, s.unreadable = id, s.update.session.unreadableOwner(s.urn, id, err), true
	} else if err == nil {
		s.judgeNamesake(ctx, live)
	}
	return conclusive && err == nil
}

func (s *search) read(ctx context.Context, id string) (*rpc.ReadResponse, error) {
	s.tried[id] = true
	live, err := readObject(ctx, s.provider.liveClient, s.urn, id, nil, nil)
	if err != nil && meansAbsent(s.checked.family, id, err) {
		return &rpc.ReadResponse{}, nil
	}
	return live, err
}

func (s *search) idFor(inputs *structpb.Struct, scope listers.Scope) string {
	if name := s.checked.described.Name; name.IsID {
		return props.Text(inputs, name.Path)
	}
	unknown := false
	id := s.checked.kind().IDFor(func(names ...string) string {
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

// judgeNamesake looks at the object that has the name which the create is about to use.
func (s *search) judgeNamesake(ctx context.Context, live *rpc.ReadResponse) {
	seen, claim := readResultOf(s.urn, live), s.step.claim
	if seen.gone {
		return
	}
	claim.Markers = seen.markers
	why, holder := deletevet.OtherOwner(claim), s.update.holds.holder(s.urn.Type(), live)
	facts, fix := s.update.toObtain(s.provider, s.urn, live.Id, seen.markers)
	fix = "Give the resource another name, or obtain the object and then import it.\n" + fix
	switch {
	case holder != nil && holder.URN != s.urn && !slices.ContainsFunc(s.step.olds, func(old *records.State) bool { return old.CanonicalID() == holder.CanonicalID() }):
		s.holder, why = holder.URN, "another resource of this stack holds it"
		facts, fix = nil, aliasAdvice(holder.URN)+"\nOtherwise give it another name, or remove the other resource in an update of its own."
	case why != "" && (holder != nil || !seen.markers.Name(s.urn)):
	case holder != nil:
		return
	case len(seen.markers) == 0:
		gaveAway, err := s.update.gaveAway(ctx, s.urn.Type(), live.Id)
		if err != nil {
			s.doubt(live.Id, err)
		} else if gaveAway {
			why, facts = "this stack has released it", nil
			fix = "Take the resource out of the program, or give it another name. To have the object back, import it."
			break
		}
		s.noteNameInUse(live, "it has no markers")
		// A provider that only renders files has an answer for any ID, but no identity in it.
		if props.Text(live.Properties, "arn")+props.Text(live.Properties, "metadata.uid") != "" {
			s.unmarked = live.Id
		}
		return
	default:
		released := s.accept(ctx, live)
		if s.nameTaken = released != nil; released == nil {
			return
		}
		if released.MovedTo == "" {
			s.noteNameInUse(live, "this stack left it in the cloud when its resource was deleted")
			return
		}
		why = "it has moved to " + string(released.MovedTo)
		facts = []string{"to release", releaseByOwner(released.MovedTo)}
		fix = "Give the resource another name, or have its owner release the object, and then import it."
	}
	s.nameTaken, s.id, s.importable = true, live.Id, s.holder == ""
	s.refused = refusal.New(refusal.OverwriteRefused, "a create would take an existing object from its owner").
		About(string(s.urn), append([]string{"id", live.Id, "cause", why, "marker", describeMarkers(seen.markers)}, facts...)...).WithFix("%s", fix)
}

func (s *search) readListed(ctx context.Context, listing listing) {
	kind := s.checked.kind()
	for _, object := range listing.Objects {
		if s.refused == nil && markers.Tags(object.Markers).Name(s.urn) {
			s.consider(ctx, object.Ref, kind.IDsOf(object, listing.Scope), kind.Listed())
		}
	}
}

// consider reads a candidate by the first of its IDs that the provider knows. Unless they are sure, they are guesses.
func (s *search) consider(ctx context.Context, ref string, ids []string, sure bool) {
	var failure error
	for _, id := range ids {
		if s.tried[id] {
			continue
		}
		if live, err := s.read(ctx, id); err != nil {
			failure = err
		} else if !readResultOf(s.urn, live).gone {
			s.accept(ctx, live)
			return
		}
	}
	if failure != nil && sure {
		s.doubt(ref, failure)
	} else if failure != nil {
		s.update.session.warn("%s has the markers of %s, and could not be read as one. If it is that resource's, import it, with its ID: %s",
			ref, s.urn, s.update.importCommand(s.urn, "<id>"))
	}
}

func (s *search) doubt(ref string, failure error) {
	s.unreadable, s.importable = true, false
	s.refused = refusal.New(refusal.BindRefused, "an object may be a resource's already, and cannot be read").
		About(string(s.urn), "object", ref, "cause", describe(failure)).
		WithFix("Fix the cause, and run the command again. If the object is known to be gone, run once with: %s", s.update.session.recordOwnedSetting(s.urn.Type()))
}

// accept takes a live object as a match if it has the resource's markers, and no record has or had it.
// If the stack has let go of it, it returns the note of that.
func (s *search) accept(ctx context.Context, live *rpc.ReadResponse) (released *records.Record) {
	terminating := props.Text(live.Properties, "metadata.deletionTimestamp") != ""
	if terminating || !readResultOf(s.urn, live).markers.Name(s.urn) || s.update.holds.holder(s.urn.Type(), live) != nil ||
		slices.ContainsFunc(s.matches, func(match *rpc.ReadResponse) bool { return sameID(s.urn, match.Id, live.Id) }) {
		return nil
	}
	released, err := s.update.released(ctx, s.urn.Type(), live.Id)
	claim := s.step.claim
	switch claim.Markers = readResultOf(s.urn, live).markers; {
	case err != nil:
		s.doubt(live.Id, err)
	case released != nil:
	case claim.InOtherStore():
		s.id, s.refused = live.Id, s.update.createMeetsOtherStore(s.urn, live.Id, claim.Markers)
	default:
		s.matches = append(s.matches, live)
	}
	return released
}
