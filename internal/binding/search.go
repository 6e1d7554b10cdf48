package binding

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/autoname"
	"github.com/plunge-iac/plunge/internal/advice"
	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/marking"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/released"
	"github.com/plunge-iac/plunge/internal/runlog"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/records"
)

// relistEvery is the pause between listings while a search waits for the cloud's index, such as AWS's tagging API, to show a new object.
const relistEvery = 3 * time.Second

// Search is the search, ahead of one create, for an object that is the resource's already or is in its way. [Look] returns one that
// has ended, whose result is the embedded Finding.
type Search struct {
	steps.Finding
	// FreeID is the ID that the create's name gives, if the provider has just found no object with it.
	FreeID string

	update   *steps.Update
	provider *provider.Instance
	plan     marking.Plan
	kind     listers.Type
	urn      resource.URN
	inputs   *structpb.Struct
	step     steps.Begun

	// matches are the objects that have the resource's markers and no record.
	matches []*rpc.ReadResponse
	// mayBeOlder is set if the first match may not be the object of an interrupted create.
	mayBeOlder bool
	// nameTaken is set if the name is that of an object which has another owner, was let go of, or is being replaced.
	// A stable name then gives way to its successor.
	nameTaken bool
	// inUse is the object whose name would make the create fail. It matters only if there is nothing to bind.
	inUse *unownedNamesake
	// existing is the object that --import-existing takes, if there is nothing to bind.
	existing *rpc.ReadResponse
	// isUnsure is set if a listed object has the resource's markers, and no ID has found it.
	isUnsure bool
	// answers has what the provider has said of each ID that it was asked to read. seen has the listed objects that have been looked into.
	answers map[string]answer
	seen    map[string]bool
}

func newSearch(u *steps.Update, p *provider.Instance, plan marking.Plan, urn resource.URN, inputs *structpb.Struct) *Search {
	s := &Search{update: u, provider: p, plan: plan, urn: urn, inputs: inputs, answers: map[string]answer{}, seen: map[string]bool{}}
	// With markers turned off, the provider has not been asked about the type.
	if plan.Described.Native != "" {
		s.kind = plan.Kind()
	} else if plan.Family != nil && u.Settings.ImportExisting {
		s.kind = listers.TypeOfToken(string(urn.Type()))
	}
	s.ImportProvider = providerToImportWith(p)
	if begun := u.Table.Row(urn).Begun; begun != nil {
		s.step = *begun
		return s
	}
	// A preview has no journal to describe the step, so it goes by the records.
	s.step.Expected = u.ExpectedMarkers(urn)
	if record := u.Start.Records[urn]; record != nil {
		s.step.InterruptedCreates = slices.DeleteFunc(slices.Clone(record.Pending), func(o records.Operation) bool { return !recorded.IsCreate(o) })
	}
	// Nor does a preview learn the resource's ignoreChanges. The last interrupted create has those that the program had then.
	for _, operation := range s.step.InterruptedCreates {
		s.step.IgnoreChanges = operation.Resource.IgnoreChanges
	}
	return s
}

// run searches under the name that the inputs have now. It reads the ID that this name gives, and then each object that a listing of
// the cloud shows with the resource's markers. After an interrupted create it may wait for the object to show up in the listing.
// It returns an error only if it is cancelled.
func (s *Search) run(ctx context.Context) error {
	ctx, cancel := s.provider.UntilCancelled(ctx)
	defer cancel()
	u, kind, began := s.update, s.kind, time.Now()
	interruptedCreates := len(s.step.InterruptedCreates) > 0
	// Listed objects count only if the resource has no state, or one of its creates was interrupted. Otherwise its record has its
	// object, and any other with its markers is a copy, or was left on purpose.
	mayBeUnrecorded := interruptedCreates || !s.isReplacement()
	// Some types take a call for each object in the account to list. That is not asked for if the program sets the name and the
	// name gives the ID, since a read by name then finds the object.
	var wanted listers.Request
	if byName := kind.IsReadableByName() && s.plan.Naming.By == records.NamedByProgram; mayBeUnrecorded && (!kind.Costly() || !byName) {
		s.provider.NoteInterest(kind, s.inputs)
		provider.AddInterest(&wanted, kind, s.inputs)
	}
	// A provider's creates share one listing. After an interrupted create a new one is needed, since the run that began that create
	// may still have been alive at the time of the last.
	var notBefore time.Time
	if interruptedCreates {
		notBefore = began
	}
	// Even if no listed object counts, the listing has the account and region from which a name's ID is built.
	listing := s.provider.List(ctx, u.Stack.Name, wanted, notBefore)
	settledByName := s.readByName(ctx, listing.Scope)
	for wait := u.Settings.IndexWait; mayBeUnrecorded && s.Refused == nil; {
		s.readListed(ctx, listing)
		if settledByName || !interruptedCreates || u.Command.IsPreview || !listing.Covers(kind) || time.Since(began) >= wait || s.hasFoundEnough(ctx) {
			break
		}
		// The user is told only before the first pause.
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
	// After a thorough search, the interrupted creates are dropped from the record's pending operations.
	s.Thorough = len(s.matches) > 0 || (settledByName || listing.Covers(kind)) && !s.isUnsure
	s.conclude()
	return ctx.Err()
}

// isReplacement reports whether the resource has a state, under its own URN or under an alias.
func (s *Search) isReplacement() bool {
	return s.update.Start.Current(s.urn) != nil || len(s.step.Olds) > 0
}

// hasFoundEnough reports whether there is no need to wait for more of an interrupted create's objects to be listed. A single match may be
// older than that create: if the create was of a replacement, which starts with no search, or if its search came before the index had the match.
func (s *Search) hasFoundEnough(ctx context.Context) bool {
	if len(s.matches) == 1 && !s.mayBeOlder {
		s.mayBeOlder = s.isReplacement() || s.mayHaveHadRecord(ctx, s.matches[0].Id)
	}
	return len(s.matches) > 1 || len(s.matches) == 1 && !s.mayBeOlder
}

// runsSearched is how far back in the stack's log [Search.mayHaveHadRecord] looks. An object that the index lacked was only minutes old.
const runsSearched = 10

// mayHaveHadRecord reports whether one of the latest runs has dropped an object's record, or the log cannot show that none has.
func (s *Search) mayHaveHadRecord(ctx context.Context, id string) bool {
	stack, runs, hasGap := s.update.Stack, 0, false
	replaced, err := stack.Store.RunLog(stack.Name).ReplacedWhile(ctx, runsSearched+1, func(entry *runlog.Entry) bool {
		if runs++; runs > runsSearched {
			return false
		}
		// The runs before a rename are in the log of another name.
		hasGap = entry.Result == runlog.Unreadable || entry.RenamedFrom != nil
		return !hasGap
	})
	return err != nil || hasGap || len(recorded.NewIndex(replaced).WithID(s.urn.Type(), id)) > 0
}

// conclude turns the matches into the finding: one is to be bound, several are refused, and with none the create goes ahead unless
// its name is in use. An earlier refusal stands.
func (s *Search) conclude() {
	if s.Refused != nil {
		return
	}
	if len(s.matches) == 0 && s.existing != nil {
		s.matches, s.ImportsExisting, s.Unmarked = append(s.matches, s.existing), true, ""
	}
	if len(s.matches) == 0 {
		s.refuseNameInUse()
		return
	}
	if s.ID = s.matches[0].Id; len(s.matches) == 1 {
		return
	}
	s.Refused = refusal.New(refusal.Collision, "%d objects have the markers of one resource, and none of them is in a record", len(s.matches))
	for _, match := range s.matches {
		s.Refused.About(string(s.urn), append([]string{"id", match.Id}, s.update.HowToFree(s.provider, s.urn, match.Id, s.plan.Tags)...)...)
	}
	s.Refused = s.Refused.WithFix("Take the markers off all but the true one. The next run binds the one that is left.")
}

// readByName reads the IDs that follow from the inputs of this create and of the interrupted ones. Unlike a listing, such a read finds
// an object as soon as it exists. It reports whether that would have found any object that those creates made, so that there is no
// need to wait for a listing.
func (s *Search) readByName(ctx context.Context, scope listers.Scope) (conclusive bool) {
	id, conclusive := s.idFor(s.inputs, scope), true
	for _, operation := range s.step.InterruptedCreates {
		// Inputs that cannot be decrypted give no ID.
		inputs, _ := s.update.Stack.Keys.Plain(operation.Resource.Inputs)
		earlier := s.idFor(inputs, scope)
		if conclusive = conclusive && earlier != ""; earlier != "" && earlier != id {
			conclusive = s.readOwnID(ctx, earlier) && conclusive
		}
	}
	// No object can have a name that has just been made up at random, so that is not worth a read.
	if id == "" || !s.plan.Naming.IsPredictable() && len(s.step.InterruptedCreates) == 0 {
		return conclusive && len(s.step.InterruptedCreates) > 0
	}
	live, err := s.read(ctx, id)
	// If the read fails, most creates can go ahead, since they fail by themselves on a name that is taken. One that would take over
	// the existing object, as that of an SQS queue does, is refused.
	if err != nil && s.kind.Upserts() && !s.hasWrongPath(err) {
		s.ID, s.Refused, s.Unreadable = id, s.update.Advice().UnreadableOwner(s.urn, id, provider.Message(err)), true
	} else if err == nil {
		s.judgeNamesake(ctx, id, live)
	}
	return s.readSuccessor(ctx, scope) && conclusive && err == nil
}

// readSuccessor reads the successor of a stable name that is not taken, after an interrupted create. That create may have found the name
// taken and moved on, which its pending operation does not show. It reports whether there is nothing left to read.
func (s *Search) readSuccessor(ctx context.Context, scope listers.Scope) (conclusive bool) {
	if len(s.step.InterruptedCreates) == 0 || s.plan.Naming.By != records.NamedByPlunge || s.nameTaken || s.Refused != nil {
		return true
	}
	inputs := proto.CloneOf(s.inputs)
	props.Place(inputs, s.plan.Described.Name.Path).Kind = structpb.NewStringValue(autoname.SuccessorName(s.urn, s.plan.Naming.Name)).Kind
	return s.readOwnID(ctx, s.idFor(inputs, scope))
}

// readOwnID reads an ID that an interrupted create may have given an object, and reports whether that has settled the matter.
func (s *Search) readOwnID(ctx context.Context, id string) bool {
	c := &candidate{ref: id, Readings: listers.Readings{IDs: []string{id}}}
	return s.readKnownIDs(ctx, c) || c.isExplained
}

// hasWrongPath reports whether a read has failed because the catalog has the wrong path for a type of azure-native. Those paths are the only forms of
// IDs that no provider has confirmed, and Azure itself says when one is not the type's.
func (s *Search) hasWrongPath(err error) bool {
	return s.kind.Package == "azure-native" && errors.Is(err, provider.ErrWrongID)
}

// inputOf returns a function that reads the inputs for package listers.
func inputOf(inputs *structpb.Struct) listers.Input {
	return func(names ...string) string { return props.Text(inputs, strings.Join(names, ".")) }
}

// idFor returns the ID that an object with those inputs would have, or "" if that cannot be told before it is created.
func (s *Search) idFor(inputs *structpb.Struct, scope listers.Scope) string {
	if name := s.plan.Described.Name; name.IsID {
		return props.Text(inputs, name.Path)
	}
	unknown := false
	id := s.kind.IDFor(func(names ...string) string {
		path := strings.Join(names, ".")
		unknown = unknown || props.IsUnknown(props.At(inputs, path))
		return props.Text(inputs, path)
	}, scope)
	// An input that a preview does not know looks absent, so the ID may have been built from a default, such as the provider's region.
	if unknown {
		if s.update.Settings.ImportExisting {
			s.update.Note("warning: %s may be imported. Its ID depends on a value that is not known yet, so the preview cannot tell whether it exists.", s.urn)
		}
		return ""
	}
	return id
}

// refuseUnreadable refuses the create because an object that may be the resource's, or the store's note on it, could not be read.
// To go ahead might make a second object.
func (s *Search) refuseUnreadable(ref string, failure error) {
	s.Unreadable, s.Importable = true, false
	s.Refused = refusal.New(refusal.BindRefused, "an object that may already belong to a resource cannot be read, so a create might make a second one").
		About(string(s.urn), "object", ref, "cause", provider.Message(failure)).
		WithFix("Fix the cause, and run the command again. If the object is known to be gone, run once with: %s", s.update.Advice().RecordOwnedSetting(s.urn.Type()))
}

// addIfMatch adds an object to the matches if it has the resource's markers, is not being deleted, and is in no record. It refuses the
// create if the markers name another store. An object that the stack has let go of, as by retainOnDelete or `state move`, is no match
// although it still has the markers: addIfMatch then returns the note that the store keeps of that.
func (s *Search) addIfMatch(ctx context.Context, live *rpc.ReadResponse) (note *records.Record) {
	if provider.IsTerminating(live) || !provider.Observe(s.urn, live).Markers.NamesResource(s.urn) || s.holderOf(live) != nil ||
		slices.ContainsFunc(s.matches, func(match *rpc.ReadResponse) bool { return recorded.SameID(s.urn, match.Id, live.Id) }) {
		return nil
	}
	note, err := released.Find(ctx, s.update.Stack, s.urn.Type(), live.Id)
	object := s.step.Expected
	switch object.Markers = provider.Observe(s.urn, live).Markers; {
	case err != nil:
		s.refuseUnreadable(live.Id, err)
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
