package binding

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/plunge-iac/plunge/records"
)

const (
	component     = resource.URN(inDev + "shop:index:Service::web")
	namedProvider = resource.URN(inDev + "pulumi:providers:aws::west")
)

func useNamedProvider(w *world) {
	w.provider.NoteConfigured(&rpc.ConfigureRequest{Urn: proto.String(string(namedProvider))}, "update")
}

func TestTheAdvisedImportGivesTheObjectTheResourcesParentAndProvider(t *testing.T) {
	const start, end = "plunge import --stack organization/shop/dev --protect=false ", "-- aws:cloudwatch/logGroup:LogGroup main app"
	for _, test := range []struct {
		name, want string
		arrange    func(*world)
	}{
		{"under the stack", start + end, func(w *world) { w.begun.Parent = inDev + "pulumi:pulumi:Stack::shop-dev" }},
		{"under a component", start + "--parent parent=" + string(component) + " " + end, func(w *world) { w.begun.Parent = component }},
		{"with an explicit provider", start + "--provider provider=" + string(namedProvider) + " " + end, useNamedProvider},
		{"with a parameterized default provider", start + "--provider provider=" + string(defaultProvider) + " " + end, func(w *world) {
			w.provider.NoteParameters(&rpc.ParameterizeRequest{})
		}},
		{"as a replacement", "give the resource the option `import`, with the ID \"app\"", func(w *world) {
			w.begun.Olds = []*records.State{w.record(w.urn, "earlier")}
		}},
	} {
		runInWorld(t, test.name, logGroup, func(t *testing.T, w *world) {
			w.put("app", nil)
			test.arrange(w)
			search := w.look()
			require.Error(t, search.Refusal())
			require.Equal(t, []string{test.want}, facts(search.Refused, "to import"))
			require.Empty(t, facts(search.Refused, "first"))
		})
	}
}

func TestAPreviewSaysToDeployFirstWhatTheImportNeeds(t *testing.T) {
	for _, test := range []struct {
		name    string
		arrange func(*world)
		want    bool
	}{
		{"nothing is deployed", func(*world) {}, true},
		{"the parent is not", func(w *world) { w.record(namedProvider, "p") }, true},
		{"the provider is not", func(w *world) { w.record(component, "") }, true},
		{"both are", func(w *world) { w.record(namedProvider, "p"); w.record(component, "") }, false},
	} {
		runInWorld(t, test.name, cluster, func(t *testing.T, w *world) {
			w.update.Command.IsPreview = true
			useNamedProvider(w)
			w.put("app", w.markersOf(w.inProd()))
			test.arrange(w)
			found := w.look().Finding
			AdviseImport(w.update, w.urn, found, component, false)
			first := facts(found.Refused, "first")
			if !test.want {
				require.Empty(t, first)
				return
			}
			require.Len(t, first, 1)
			require.Contains(t, first[0], "up --exclude-dependents --exclude '"+string(w.urn)+"'")
		})
	}
}
