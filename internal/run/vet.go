package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// parallelReads bounds the provider calls that vetting has in flight.
const parallelReads = 16

// deleteCandidate is one object that is to be judged.
type deleteCandidate struct {
	state *records.State
	// urn and key are its record's.
	urn       resource.URN
	key       string
	ownership records.Ownership
	provider  *Provider
	connect   connector
	// standIn is set if the engine has not started the object's own provider. It will have by the delete.
	standIn bool

	object deletevet.Object
	// readAt is when its markers were read.
	readAt time.Time
	// sharer is set if the markers name another resource, whose live state has the same object.
	sharer *records.State
}

const droppingAdvice = "Dropping a record, as shown, leaves its object as it is."

// vet judges the objects that deleting states would delete. It refuses them all in one error.
func (u *Update) vet(ctx context.Context, states []*records.State) error {
	if err := u.checkProgramAge(states); err != nil || u.session.settings.NoMarkers {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return u.judgeAll(ctx, u.candidates(ctx, states), sync.OnceValue(u.journal.All))
}

func (u *Update) judgeAll(ctx context.Context, candidates []*deleteCandidate, all func() []journal.Listed) error {
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for _, s := range candidates {
		group.Go(func() error {
			u.examine(ctx, s)
			return nil
		})
	}
	_ = group.Wait()

	refused := &refusal.Error{Name: refusal.DeleteRefused}
	var advice []string
	suspected := sync.OnceValue(u.onlySuspected)
	for _, s := range candidates {
		verdict := deletevet.Judge(s.object)
		if verdict.Action == deletevet.Refuse && s.object.Markers.OfStack(s.object.Stack) {
			s.sharer = u.markedSharer(s.state, s.object, all())
		}
		switch {
		case verdict.Action != deletevet.Refuse, s.sharer != nil:
			u.table.changeObject(keyOf(s.state), func(r *objectRow) { r.vetted = s })
		case u.dryRun() && (errors.Is(s.object.Unreadable, errNoProvider) || s.standIn && s.object.Unreadable != nil):
			u.session.warn("the preview could not vet the delete of %s, since %v; the update will", s.state.URN, errNoProvider)
		case s.standIn && s.object.Unreadable != nil:
		case u.dryRun() && s.object.Unreadable == nil && len(s.object.Markers) == 0 && suspected()[keyOf(s.state)]:
			u.note("warning: %s has no markers yet. If it turns out to need replacing, the update will refuse that.", s.state.URN)
		default:
			u.describeRefusal(refused, s, verdict)
			for _, line := range u.adviceFor(s.object) {
				advice = lists.AppendNew(advice, line)
			}
		}
	}
	if len(refused.Items) == 0 {
		return nil
	}
	refused.Cause = fmt.Sprintf("this run would delete %s that stack %s cannot show to be its own",
		countOfObjects(len(refused.Items)), u.name)
	advice = append(advice, droppingAdvice)
	return refused.WithFix("None of these was deleted. %s", strings.Join(advice, "\n"))
}

// adviceFor returns the lines of advice for an object whose delete is refused.
func (u *Update) adviceFor(object deletevet.Object) []string {
	switch {
	case object.Unreadable != nil:
		return []string{"Where a read failed, fix the cause and run the command again. If the account or the cluster is gone for good, drop the records."}
	case object.Markers.Stack() == "" || object.Markers.URN() == "":
		return []string{
			"If an unmarked object is this stack's, mark it, as shown; or mark them all with: " + u.command("claim --all"),
			"If its cloud does not keep markers, delete it on its record's word, with: " + u.session.recordOwnedSetting(object.Names[0].Type()),
		}
	case object.InOtherStore() && object.Markers.OfStack(object.Stack):
		return []string{u.otherStoreAdvice()}
	default:
		return []string{"An object with another owner's marker is not this resource's to delete. If the resource was renamed, give it an alias. " +
			"If that owner is done with the object, take it, as shown."}
	}
}

// candidates picks the states for which the engine will call a provider's Delete, and that have no verdict yet.
func (u *Update) candidates(ctx context.Context, states []*records.State) []*deleteCandidate {
	going := map[resource.URN]bool{}
	for _, state := range states {
		going[state.URN] = true
	}
	var candidates []*deleteCandidate
	picked := map[objectKey]bool{}
	connections, standIns := map[*Provider]connector{}, map[string]*Provider{}
	for _, state := range states {
		key := keyOf(state)
		if going[state.DeletedWith] {
			u.table.changeObject(key, func(r *objectRow) { r.goesWithAnother = true })
		}
		judged := u.table.object(key).vetted != nil
		if judged || picked[key] || u.table.object(key).goesWithAnother || !callsDelete(state) {
			continue
		}
		picked[key] = true
		s := u.newCandidate(state)
		if s.provider == nil {
			if standIns[state.Provider] == nil {
				standIns[state.Provider] = u.standIn(state)
			}
			s.provider, s.standIn = standIns[state.Provider], standIns[state.Provider] != nil
		}
		if p := s.provider; connections[p] == nil {
			connections[p] = sync.OnceValues(func() (rpc.ResourceProviderClient, error) {
				if p == nil {
					return nil, errNoProvider
				}
				return p.connect(ctx, u)
			})
		}
		s.connect = connections[s.provider]
		candidates = append(candidates, s)
	}
	slices.SortStableFunc(candidates, func(a, b *deleteCandidate) int { return cmp.Compare(a.state.URN, b.state.URN) })
	return candidates
}

var errNoProvider = errors.New("its provider has not been configured through plunge")

// examine finds out what the verdict needs to know. After a refresh that takes no call.
func (u *Update) examine(ctx context.Context, s *deleteCandidate) {
	if s.object.RecordOwned = u.isRecordOwned(ctx, s); s.object.RecordOwned {
		return
	}
	if seen := u.table.object(keyOf(s.state)).lastRead; seen != nil {
		s.object.Gone, s.object.Markers, s.readAt = seen.gone, seen.markers, seen.readAt
	} else {
		u.readMarkers(ctx, s)
	}
	s.object.RecordOwned = s.needsNoMarkers(ctx)
}

// readMarkers asks the provider what the object is like now.
func (u *Update) readMarkers(ctx context.Context, s *deleteCandidate) {
	seen, err := u.read(ctx, s)
	if err != nil && !errors.Is(err, errNoProvider) {
		err = errors.New(describe(err))
	}
	s.object.Gone, s.object.Markers, s.object.Unreadable, s.readAt = seen.gone, seen.markers, err, time.Now()
}

func (o *openStack) isRecordOwned(ctx context.Context, s *deleteCandidate) bool {
	switch {
	case !markers.InFamily(s.state.Type) && s.ownership.By != records.ByMarker, o.session.recordOwned(s.state.Type):
		return true
	case s.ownership.By == records.ByMarker, s.ownership.AwaitsUpdate, s.ownership.DropsMarkers:
		return false
	case !s.ownership.Unchecked, s.ownership.Why == whyNoFamily:
		return true
	case s.provider == nil:
		return false
	}
	described, err := s.provider.describeType(ctx, s.state.Type, s.connect)
	if err != nil {
		return s.ownership.Why == whyUnreadable
	}
	_, tooLong := described.Placement.For(s.state.URN)
	return described.WhyNot != "" || tooLong != nil
}

func (u *Update) read(ctx context.Context, s *deleteCandidate) (readResult, error) {
	outputs, err := u.forProvider(s.state.Outputs)
	if err != nil {
		return readResult{}, err
	}
	var inputs *structpb.Struct
	if len(s.state.Inputs) > 0 {
		if inputs, err = u.forProvider(s.state.Inputs); err != nil {
			return readResult{}, err
		}
	}
	live, err := readObject(ctx, s.connect, s.state.URN, string(s.state.ID), outputs, inputs)
	if err != nil {
		return readResult{}, err
	}
	return readResultOf(s.state.URN, live), nil
}

// forProvider turns stored properties into the plain ones that every provider accepts.
func (o *openStack) forProvider(stored map[string]any) (*structpb.Struct, error) {
	properties, err := stack.DeserializeProperties(stored, o.keys)
	if err != nil {
		return nil, fmt.Errorf("decrypt its state: %w", err)
	}
	return plugin.MarshalProperties(properties, plugin.MarshalOptions{ElideAssetContents: true})
}

func (u *Update) describeRefusal(refused *refusal.Error, s *deleteCandidate, verdict deletevet.Verdict) {
	marker := describeMarkers(s.object.Markers)
	if s.object.Unreadable != nil {
		marker = "unknown"
	}
	facts := []string{"id", string(s.state.ID), "cause", verdict.Why, "marker", marker, "record", s.key}
	switch {
	case s.object.Unreadable != nil:
	case deletevet.OtherOwner(s.object) == "":
		facts = append(facts, "to mark", u.takeCommand(s.urn, nil))
	default:
		facts = append(facts, "to take", u.takeCommand(s.urn, s.object.Markers))
	}
	refused.About(string(s.urn), append(facts, "to drop", u.dropCommand(s.urn))...)
}

func describeMarkers(tags markers.Tags) string {
	if len(tags) == 0 {
		return "none"
	}
	return tags.String()
}

func countOfObjects(n int) string {
	if n == 1 {
		return "1 object"
	}
	return fmt.Sprintf("%d objects", n)
}

// checkProgramAge keeps a pipeline for an old commit, run late, from deleting what a newer one has made.
func (u *Update) checkProgramAge(states []*records.State) error {
	settings := u.session.settings
	if settings.Program == nil || settings.AllowOlderProgram || u.request.UpdateKind == apitype.DestroyUpdate {
		return nil
	}
	describe := func(p *records.Program) string { return p.Commit + " of " + p.Time.UTC().Format(time.RFC3339) }
	refused := refusal.New(refusal.OlderProgram, "this program, commit %s, would delete what a newer one created", describe(settings.Program))
	named := map[resource.URN]bool{}
	for _, state := range states {
		record := u.recorded(u.journal.Current(state.URN))
		if state.Manages() && !state.Delete && !u.isRecreated(state) && !named[state.URN] &&
			record != nil && record.Program != nil && record.Program.Time.After(settings.Program.Time) {
			named[state.URN] = true
			refused.About(string(state.URN), "id", string(state.ID), "made by", describe(record.Program))
		}
	}
	if len(refused.Items) == 0 {
		return nil
	}
	return refused.WithFix("Update the checkout. For a deliberate rollback, pass: --allow-older-program")
}

func callsDelete(state *records.State) bool {
	return state.Manages() && !state.RetainOnDelete && !state.PendingReplacement
}

func (u *Update) newCandidate(state *records.State) *deleteCandidate {
	urn := u.journal.Current(state.URN)
	s := &deleteCandidate{state: state, key: u.resourceKey(urn), provider: u.session.providerOf(state)}
	s.ownership = records.Ownership{By: records.ByRecord, Unchecked: true}
	if recorded := cmp.Or(u.recorded(urn), u.recorded(state.URN)); recorded != nil {
		s.ownership = *recorded.Ownership
	}
	s.urn, s.object = urn, u.claimTo(s.ownership, urn, state.URN)
	return s
}
