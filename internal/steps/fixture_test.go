package steps_test

import (
	"log/slog"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/records"
)

const (
	orders resource.URN = "urn:pulumi:dev::shop::aws:sqs/queue:Queue::orders"

	mainProvider       resource.URN = "urn:pulumi:dev::shop::pulumi:providers:aws::main"
	westProvider       resource.URN = "urn:pulumi:dev::shop::pulumi:providers:aws::west"
	kubernetesProvider resource.URN = "urn:pulumi:dev::shop::pulumi:providers:kubernetes::cluster"

	otherStore = "0123456789ab"
)

func queue(name string) resource.URN {
	return resource.NewURN("dev", "shop", "", "aws:sqs/queue:Queue", name)
}

func recordOf(urn resource.URN, ownership records.Ownership) *records.Record {
	state := &records.State{ResourceV3: apitype.ResourceV3{URN: urn, Type: urn.Type(), ID: "1", Custom: true}}
	return &records.Record{Kind: records.KindResource, URN: urn, Ownership: &ownership, States: []*records.State{state}}
}

// newUpdate returns an update of the stack shop/dev, which began with those records.
func newUpdate(t *testing.T, start ...*records.Record) *steps.Update {
	t.Helper()
	quiet := slog.New(slog.DiscardHandler)
	store := stacks.NewStore(diy.New(memstore.New()), stacks.Options{Log: quiet})
	require.NoError(t, store.LoadID(t.Context()))
	return &steps.Update{
		Stack: &stacks.Stack{Name: records.Stack{Project: "shop", Name: "dev"}, Store: store},
		Start: recorded.NewIndex(start), Providers: provider.NewSet(nil, quiet, true),
	}
}

// configure returns a provider as it is once the engine has configured it.
func configure(u *steps.Update, urn resource.URN) *provider.Instance {
	p := u.Providers.New(nil)
	p.NoteConfigured(&rpc.ConfigureRequest{Urn: new(string(urn))}, u.ID)
	return p
}
