package binding

import (
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

func TestAnObjectThatMatchesTheProgramIsBoundWithoutAnUpdate(t *testing.T) {
	inWorld(t, vpc, func(t *testing.T, w *world) {
		w.orphan("vpc-1")
		response, err := w.bind()
		require.NoError(t, err)
		require.Equal(t, "vpc-1", response.Id)
		require.Equal(t, w.objects["vpc-1"].Properties.AsMap(), response.Properties.AsMap())
		require.Empty(t, w.updates)
		require.Equal(t, []string{"bound " + string(w.urn) + " to vpc-1, which existed"}, w.update.Notes())
	})
}

func TestABoundObjectIsUpdatedToTheInputsThatAreNotIgnored(t *testing.T) {
	inWorld(t, vpc, func(t *testing.T, w *world) {
		w.orphan("vpc-1", values{"cidrBlock": "old", "dns": "old"})
		w.inputs, w.begun.IgnoreChanges = values{"cidrBlock": "new", "dns": "new"}, []string{"cidrBlock"}
		response, err := w.bind()
		require.NoError(t, err)
		require.Len(t, w.updates, 1)
		require.Equal(t, "vpc-1", w.updates[0].Id)
		require.Equal(t, w.properties(values{"cidrBlock": "old", "dns": "new", "tags": w.own()}).AsMap(), w.updates[0].News.AsMap())
		require.Equal(t, "new", props.Text(response.Properties, "dns"))
	})
}

func TestAnObjectThatTheInputsWouldReplaceIsRefusedAndLeftAlone(t *testing.T) {
	inWorld(t, logGroup, func(t *testing.T, w *world) {
		w.orphan("earlier")
		_, err := w.bind()
		var refused *refusal.Error
		require.ErrorAs(t, err, &refused)
		require.Equal(t, refusal.BindRefused, refused.Name)
		require.Equal(t, []string{"name"}, facts(refused, "differs in"))
		require.Len(t, facts(refused, "to unmark"), 1)
		require.Len(t, facts(refused, "to import"), 1)
		require.Empty(t, w.updates)
	})
}

func TestABoundObjectKeepsItsNameIfTheProgramSetsNone(t *testing.T) {
	inWorld(t, logGroup, func(t *testing.T, w *world) {
		w.stableName()
		w.orphan("main-random1")
		_, err := w.bind()
		require.NoError(t, err)
		require.Empty(t, w.updates)
		require.Equal(t, map[string]string{"name": "main-random1"}, w.row().Finding.Names)
		require.Equal(t, records.Autoname{By: records.NamedByProvider, Name: "main-random1", Uncovered: "the object keeps the name that it had"},
			w.row().Marking.Naming.Autoname)
	})
}

func TestBindingChangesMarkersOnlyToTakeAnObjectFromAnotherStore(t *testing.T) {
	for _, test := range []struct {
		name    string
		live    func(*world) markers.Tags
		updated bool
	}{
		{"it names no store", func(w *world) markers.Tags { return w.own().WithStore("") }, false},
		{"its URN is spelled without escapes", func(w *world) markers.Tags {
			tags := w.own()
			tags[markers.URNKey] = vpc.token + "::main"
			return tags
		}, false},
		{"it names the other store", func(w *world) markers.Tags { return w.own().WithStore(otherStore) }, true},
		{"it names the other store, and its tags cannot change", func(w *world) markers.Tags {
			w.plan.Placement.CreateOnly = true
			return w.own().WithStore(otherStore)
		}, false},
	} {
		runInWorld(t, test.name, vpc, func(t *testing.T, w *world) {
			w.update.Stack.Store.Settings.TakeFromStore = otherStore
			want := test.live(w)
			w.put("vpc-1", want)
			w.list("vpc-1")
			response, err := w.bind()
			require.NoError(t, err)
			require.Equal(t, test.updated, len(w.updates) > 0)
			if test.updated {
				want = w.own()
			}
			require.Equal(t, want, markers.AWSTags.Read(response.Properties))
		})
	}
}

func TestAnObjectThatIsNotReadyIsUpdatedThoughNothingDiffers(t *testing.T) {
	inWorld(t, vpc, func(t *testing.T, w *world) {
		w.orphan("vpc-1")
		object := w.objects["vpc-1"]
		unready, err := status.New(codes.Unknown, "not ready").WithDetails(&rpc.ErrorResourceInitFailed{Id: object.Id, Properties: object.Properties, Inputs: object.Inputs})
		require.NoError(t, err)
		w.readErrors["vpc-1"] = unready.Err()
		_, err = w.bind()
		require.NoError(t, err)
		require.Len(t, w.updates, 1)
	})
}

func TestABindThatFailsAnswersWithNoObject(t *testing.T) {
	for _, test := range []struct {
		name, want string
		updates    int
		sabotage   func(*world)
	}{
		{"the object has been deleted", "was deleted", 0, func(w *world) { delete(w.objects, "vpc-1") }},
		{"the read fails", "denied", 0, func(w *world) { w.readErrors["vpc-1"] = errDenied }},
		{"the diff fails", "denied", 0, func(w *world) { w.diffError = errDenied }},
		{"the run has no lease", "reserved nothing", 0, func(w *world) { w.update.Stack.Ledger.Release(w.t.Context()) }},
		{"the update fails", "denied", 1, func(w *world) { w.updateError = errDenied }},
	} {
		runInWorld(t, test.name, vpc, func(t *testing.T, w *world) {
			w.orphan("vpc-1")
			w.inputs["dns"] = "new"
			search := w.look()
			test.sabotage(w)
			response, err := search.Bind(t.Context(), w.request)
			require.ErrorContains(t, err, test.want)
			require.Nil(t, response)
			require.Len(t, w.updates, test.updates)
			require.Empty(t, w.update.Notes())
		})
	}
}

func TestASecretInputIsSecretAmongABoundObjectsOutputs(t *testing.T) {
	inWorld(t, vpc, func(t *testing.T, w *world) {
		w.orphan("vpc-1", values{"password": "hunter2"})
		w.inputs["password"] = props.Secret(structpb.NewStringValue("hunter2")).AsInterface()
		response, err := w.bind()
		require.NoError(t, err)
		require.True(t, props.IsSecret(response.Properties.Fields["password"]))
	})
}

func TestAPreviewRefusesToBindOnlyForWhatItKnows(t *testing.T) {
	for _, test := range []struct {
		name, want string
		arrange    func(*world)
	}{
		{"an input would replace the object", "BindRefusedError", func(*world) {}},
		{"that input is unknown", "bind vpc-1", func(w *world) { w.inputs["cidrBlock"] = plugin.UnknownStringValue }},
		{"another input is unknown", "BindRefusedError", func(w *world) { w.inputs["dns"] = plugin.UnknownStringValue }},
		{"the interrupted create ignored that input", "bind vpc-1", func(w *world) { w.interrupt(nil).IgnoreChanges = []string{"cidrBlock"} }},
		{"the diff fails", "bind vpc-1", func(w *world) { w.diffError = errDenied }},
	} {
		runInWorld(t, test.name, vpc, func(t *testing.T, w *world) {
			w.update.Command.IsPreview = true
			w.orphan("vpc-1", values{"cidrBlock": "old"})
			w.inputs["cidrBlock"] = "new"
			test.arrange(w)
			require.Equal(t, test.want, verdict(w.look()))
			require.Equal(t, w.inputs["cidrBlock"], w.request.Properties.AsMap()["cidrBlock"], "the request goes on to the provider as it was")
		})
	}
}

// A key pair's public key is such an input.
func TestAnInputThatCannotBeReadBack(t *testing.T) {
	for name, c := range map[string]struct {
		isUnreported bool
		interrupted  values
		binds, warns bool
	}{
		"is taken to be the program's":                {isUnreported: true, binds: true, warns: true},
		"is compared with an interrupted create's":    {isUnreported: true, interrupted: values{"cidrBlock": "a"}, binds: true},
		"refuses if the program has changed it since": {isUnreported: true, interrupted: values{"cidrBlock": "b"}},
		"is not one that the object really lacks":     {},
	} {
		runInWorld(t, name, vpc, func(t *testing.T, w *world) {
			if c.isUnreported {
				w.unreported = []string{"cidrBlock"}
			}
			if c.interrupted != nil {
				w.interrupt(c.interrupted)
			}
			w.orphan("vpc-1")
			w.inputs["cidrBlock"] = "a"
			_, err := w.bind()
			require.Equal(t, c.binds, err == nil, err)
			require.Equal(t, c.warns, strings.Contains(strings.Join(w.update.Notes(), ""), "cannot read back the cidrBlock"))
		})
	}
}
