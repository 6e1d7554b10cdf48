package intercept_test

import (
	"context"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/released"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

func TestACreateWritesTheMarkersEvenIfARemediationHasDroppedThem(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		r.check(vpc, nil, nil)
		_, err := r.create(vpc, obj{"size": "s"})
		require.NoError(t, err)
		require.Equal(t, marked(vpc, obj{"size": "s"}, r.own(vpc)), r.cloud.objects[newID])
	})
}

func TestAnObjectThatHasLostItsRecordIsBoundAndNotCreatedAgain(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		inputs := r.check(role, nil, nil)
		r.cloud.objects[stableName] = inputs
		response, err := r.create(role, inputs)
		require.NoError(t, err)
		require.Equal(t, stableName, response.Id)
		require.Empty(t, r.cloud.changes)
	})
}

func TestACreateDoesNotTakeAnObjectThatHasItsName(t *testing.T) {
	for name, test := range map[string]struct {
		has  markers.Tags
		want refusal.Name
	}{
		"and another stack's markers": {ofOtherStack(role), refusal.OverwriteRefused},
		"and another store's marker":  {markersOf(role).WithStore(otherStore), refusal.OtherStore},
		"and no markers":              {nil, refusal.NameInUse},
	} {
		named := obj{"name": "taken"}
		scenario(t, name, func(_ *testing.T, r *run) {
			r.cloud.objects["taken"] = marked(role, named, test.has)
			_, err := r.create(role, r.check(role, nil, named))
			r.requireRefused(err, test.want)
		})
		scenario(t, name+", which a preview keeps for its end", func(t *testing.T, r *run) {
			r.Command.IsPreview = true
			r.cloud.objects["taken"] = marked(role, named, test.has)
			_, err := r.create(role, r.check(role, nil, named))
			require.NoError(t, err)
			require.Equal(t, test.want, r.Table.Row(role).Finding.Refused.Name)
		})
	}
}

func TestACreateThatMeetsAnUnmarkedObjectWarns(t *testing.T) {
	for want, failure := range map[string]error{"existed, unmarked": nil, "has its name already": errInvalid} {
		scenario(t, want, func(t *testing.T, r *run) {
			r.cloud.objects["default/taken"] = obj{"metadata": obj{"name": "taken", "uid": "1"}}
			inputs := r.check(configMap, nil, obj{"metadata": obj{"name": "taken", "namespace": "default"}})
			r.begin(configMap, false)
			_, err := r.hooks.Create(t.Context(), &rpc.CreateRequest{Urn: string(configMap), Properties: structOf(inputs)},
				answer[rpc.CreateRequest](&rpc.CreateResponse{Id: "default/taken", Properties: structOf(inputs)}, failure))
			require.ErrorIs(t, err, failure)
			require.Contains(t, r.warnings(), want)
		})
	}
}

func TestACreateRemovesTheNoteOfAReleasedObjectOnlyIfThatIsKnownToBeGone(t *testing.T) {
	for name, readError := range map[string]error{"gone": nil, "unreadable": status.Error(codes.Unknown, "access denied")} {
		scenario(t, name, func(t *testing.T, r *run) {
			require.NoError(t, released.Write(t.Context(), r.Stack.Store, []released.Object{{MarkedAs: role, ID: resource.ID(stableName)}}))
			r.cloud.readError = readError
			_, err := r.create(role, r.check(role, nil, nil))
			require.NoError(t, err)
			note, err := released.Find(t.Context(), r.Stack, role.Type(), stableName)
			require.NoError(t, err)
			require.Equal(t, readError != nil, note != nil)
		})
	}
}

// A failed create that may have made an object stays in the record, and the next run looks for that object.
func TestAFailedCreateMayHaveMadeAnObjectUnlessTheProviderHasTurnedItDown(t *testing.T) {
	errDied := status.Error(codes.Unavailable, "the provider has died")
	for name, test := range map[string]struct {
		failures []error
		during   func(r *run, cancel func())
		mayHave  bool
	}{
		"it is turned down":                  {failures: []error{errInvalid}},
		"the provider dies":                  {failures: []error{errDied}, mayHave: true},
		"the object is not ready":            {failures: []error{notReady(newID, nil)}, mayHave: true},
		"only the second try is turned down": {failures: []error{errDied, errInvalid}, mayHave: true},
		"its time runs out":                  {[]error{errInvalid}, func(*run, func()) { time.Sleep(time.Minute) }, true},
		"the call is cancelled":              {[]error{errInvalid}, func(_ *run, cancel func()) { cancel() }, true},
		"the provider is cancelled":          {[]error{errInvalid}, func(r *run, _ func()) { r.hooks.Instance.Cancel() }, true},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			for _, failure := range test.failures {
				_, err := r.hooks.Create(ctx, &rpc.CreateRequest{Urn: string(pet), Timeout: 60}, func(context.Context, *rpc.CreateRequest) (*rpc.CreateResponse, error) {
					require.True(t, r.Table.Row(pet).MayHaveCreated, "the engine may report a failure while the call is still open")
					if test.during != nil {
						test.during(r, cancel)
					}
					return nil, failure
				})
				require.ErrorIs(t, err, failure)
			}
			require.Equal(t, test.mayHave, r.Table.Row(pet).MayHaveCreated)
		})
	}
}

// eachWrite runs a test for a create and for an update, each of which sends a VPC its markers.
func eachWrite(t *testing.T, name string, test func(t *testing.T, r *run, write func(news obj) error)) {
	scenario(t, name+", in a create", func(t *testing.T, r *run) {
		test(t, r, func(news obj) error {
			_, err := r.create(vpc, r.check(vpc, nil, news))
			return err
		})
	})
	scenario(t, name+", in an update", func(t *testing.T, r *run) {
		test(t, r, func(news obj) error {
			old := r.add(vpc, nil, nil)
			inputs, _ := r.plan(old, news)
			_, err := r.update(old, inputs)
			return err
		})
	})
}

func TestWhatTheCloudHasMadeOfTheMarkersDecidesWhoOwnsTheObject(t *testing.T) {
	for name, test := range map[string]struct {
		keeps func(values obj)
		owner records.Owner
		warns bool
	}{
		"it keeps them":             {nil, records.ByMarker, false},
		"it drops only the store's": {func(values obj) { delete(values["tags"].(obj), markers.StoreKey) }, records.ByMarker, false},
		"it drops them all":         {func(values obj) { delete(values, "tags") }, records.ByRecord, false},
		"it alters one":             {func(values obj) { values["tags"].(obj)[markers.URNKey] = "cut short" }, records.ByMarker, true},
	} {
		eachWrite(t, name, func(t *testing.T, r *run, write func(obj) error) {
			r.cloud.keeps = test.keeps
			require.NoError(t, write(nil))
			require.Equal(t, test.owner, r.Table.Row(vpc).Marking.Ownership.By)
			require.Equal(t, test.warns, r.warnings() != "", r.warnings())
		})
	}
}

func TestADenialIsBlamedOnTheMarkersOnlyIfTheyAreTheOnlyTags(t *testing.T) {
	errTagging := status.Error(codes.Unknown, "not authorized to perform: ec2:CreateTags")
	for name, test := range map[string]struct {
		news      obj
		failure   error
		isRefused bool
	}{
		"there are no other tags": {nil, errTagging, true},
		"the program has tags":    {obj{"tags": obj{"team": "web"}}, errTagging, false},
		"another right is denied": {nil, status.Error(codes.Unknown, "not authorized to perform: ec2:CreateVpc"), false},
	} {
		eachWrite(t, name, func(t *testing.T, r *run, write func(obj) error) {
			r.cloud.changeError = test.failure
			require.ErrorIs(t, write(test.news), test.failure, "the provider's own error may have the state of an object")
			refused := r.Refused.Load()
			require.Equal(t, test.isRefused, refused != nil)
			if test.isRefused {
				require.Equal(t, refusal.MarkerRefused, refused.Name)
				require.ErrorContains(t, refused, "plunge:recordOwned")
			}
		})
	}
}
