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
	"github.com/plunge-iac/plunge/internal/backend/diy"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// parallelReads bounds the provider calls that vetting has in flight.
const parallelReads = 16

// suspect is one object that is to be judged.
type suspect struct {
	state *records.State
	// urn and key are its record's.
	urn       resource.URN
	key       string
	ownership records.Ownership
	provider  *Provider
	connect   func() (rpc.ResourceProviderClient, error)

	object deletevet.Object
}

// vet judges the objects that deleting states would delete. It refuses them all in one error.
func (u *Update) vet(ctx context.Context, states []*records.State) error {
	if err := u.checkProgramAge(states); err != nil || u.session.settings.NoMarkers {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	suspects := u.suspects(ctx, states)
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for _, s := range suspects {
		group.Go(func() error {
			u.examine(ctx, s)
			return nil
		})
	}
	_ = group.Wait()

	refused := &refusal.Error{Name: refusal.DeleteRefused}
	var advice []string
	for _, s := range suspects {
		if errors.Is(s.object.Unreadable, errNoProvider) && u.dryRun() {
			u.session.warn("the preview could not vet the delete of %s, since %v; the update will", s.state.URN, errNoProvider)
			continue
		}
		if verdict := deletevet.Judge(s.object); verdict.Action != deletevet.Refuse {
			u.seen.verdicts.set(keyOf(s.state), verdict)
		} else {
			u.describeRefusal(refused, s, verdict)
			advice = appendNew(advice, adviceFor(s.object))
		}
	}
	if len(refused.Items) == 0 {
		return nil
	}
	refused.Cause = fmt.Sprintf("this run would delete %s that stack %s cannot show to be its own",
		plural(len(refused.Items), "object"), u.name)
	advice = append(advice, "Dropping a record, as shown, leaves its object as it is.")
	return refused.WithFix("None of these was deleted. %s", strings.Join(advice, "\n"))
}

// adviceFor never suggests an update for an object of another owner's: that would overwrite its marker.
func adviceFor(object deletevet.Object) string {
	switch {
	case object.Unreadable != nil:
		return "Where a read failed, fix the cause and run the command again."
	case object.Markers.Stack() == "" || object.Markers.URN() == "":
		return "If an unmarked object is this stack's, keep it in the program and run `plunge up`, which writes its markers."
	default:
		return "An object with another owner's marker is not this resource's to delete. If the resource was renamed, give it an alias."
	}
}

// suspects picks the states for which the engine will call a provider's Delete, and that have no verdict yet.
func (u *Update) suspects(ctx context.Context, states []*records.State) []*suspect {
	going := map[resource.URN]bool{}
	for _, state := range states {
		going[state.URN] = true
	}
	var suspects []*suspect
	picked := map[objectKey]bool{}
	connections := map[*Provider]func() (rpc.ResourceProviderClient, error){}
	for _, state := range states {
		key := keyOf(state)
		if going[state.DeletedWith] {
			u.goesWithAnother[key] = true
		}
		_, judged := u.seen.verdicts.get(key)
		if judged || picked[key] || u.goesWithAnother[key] || !state.Manages() || state.RetainOnDelete || state.PendingReplacement {
			continue
		}
		picked[key] = true
		urn := u.journal.Current(state.URN)
		s := &suspect{state: state, key: u.resourceKey(urn), provider: u.session.providerOf(state)}
		s.ownership = records.Ownership{By: records.ByRecord, Unchecked: true}
		if recorded := cmp.Or(u.recorded(urn), u.recorded(state.URN)); recorded != nil {
			s.ownership = *recorded.Ownership
		}
		// An imported state may have another stack's URNs, and those name that stack's markers.
		s.urn, s.object.Stack = urn, u.name.String()
		s.object.Names = appendNew(slices.DeleteFunc([]resource.URN{urn, state.URN}, u.isForeign), s.ownership.Formerly...)
		if p := s.provider; connections[p] == nil {
			connections[p] = sync.OnceValues(func() (rpc.ResourceProviderClient, error) {
				if p == nil {
					return nil, errNoProvider
				}
				return p.connect(ctx, u)
			})
		}
		s.connect = connections[s.provider]
		suspects = append(suspects, s)
	}
	slices.SortStableFunc(suspects, func(a, b *suspect) int { return cmp.Compare(a.state.URN, b.state.URN) })
	return suspects
}

var errNoProvider = errors.New("its provider has not been configured through plunge")

// examine finds out what the verdict needs to know. After a refresh that takes no call.
func (u *Update) examine(ctx context.Context, s *suspect) {
	if s.object.RecordOwned = u.isRecordOwned(ctx, s); s.object.RecordOwned {
		return
	}
	seen, ok := u.seen.sightings.get(keyOf(s.state))
	if !ok {
		var err error
		if seen, err = u.read(ctx, s); errors.Is(err, errNoProvider) {
			s.object.Unreadable = err
		} else if err != nil {
			s.object.Unreadable = errors.New(describe(err))
		}
	}
	s.object.Gone, s.object.Markers = seen.gone, seen.markers
}

func (u *Update) isRecordOwned(ctx context.Context, s *suspect) bool {
	switch {
	case !markers.InFamily(s.state.Type) && s.ownership.By != records.ByMarker, u.session.recordOwned(s.state.Type):
		return true
	case s.ownership.By == records.ByMarker:
		return false
	case !s.ownership.Unchecked:
		return true
	case s.provider == nil:
		return false
	}
	catalog, err := s.provider.catalog(ctx, s.connect)
	if err != nil {
		return s.ownership.Why == whyUnreadable
	}
	_, _, whyNot := u.session.markersFor(catalog, s.state.URN)
	return whyNot != ""
}

func (u *Update) read(ctx context.Context, s *suspect) (sighting, error) {
	client, err := s.connect()
	if err != nil {
		return sighting{}, err
	}
	state := s.state
	request := &rpc.ReadRequest{Id: string(state.ID), Urn: string(state.URN), Name: state.URN.Name(), Type: string(state.Type)}
	if request.Properties, err = u.forProvider(state.Outputs); err != nil {
		return sighting{}, err
	}
	if len(state.Inputs) > 0 {
		if request.Inputs, err = u.forProvider(state.Inputs); err != nil {
			return sighting{}, err
		}
	}
	response, err := client.Read(ctx, request)
	if err != nil {
		return sighting{}, err
	}
	return sightingOf(response), nil
}

// forProvider turns stored properties into the plain ones that every provider accepts.
func (o *openStack) forProvider(stored map[string]any) (*structpb.Struct, error) {
	properties, err := stack.DeserializeProperties(stored, o.keys)
	if err != nil {
		return nil, fmt.Errorf("decrypt its state: %w", err)
	}
	return plugin.MarshalProperties(properties, plugin.MarshalOptions{ElideAssetContents: true})
}

func (u *Update) describeRefusal(refused *refusal.Error, s *suspect, verdict deletevet.Verdict) {
	marker := "none"
	if s.object.Unreadable != nil {
		marker = "unknown"
	} else if len(s.object.Markers) > 0 {
		marker = s.object.Markers.String()
	}
	urn := s.urn
	refused.About(string(urn),
		"id", string(s.state.ID), "cause", verdict.Why, "marker", marker, "record", s.key,
		"to drop", "plunge state delete "+refusal.Quoted(string(urn))+" --stack "+diy.QualifiedName(u.name))
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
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
		if state.Manages() && !state.Delete && !named[state.URN] &&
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
