package session_test

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/records"
)

// While the journal waits for a provider or for the store, the calls of the steps that have begun go on. If they needed a lock
// that the journal held, this test would never end.
func TestASlowCallHoldsUpNoOtherStep(t *testing.T) {
	t.Parallel()
	for name, slowDown := range map[string]func(s *script, objects *cloud, hang func()){
		"the read that vets a delete": func(s *script, objects *cloud, hang func()) {
			objects.beforeRead = func(id string) {
				if id == string(s.old("b").ID) {
					hang()
				}
			}
		},
		"the write of a claim": func(s *script, _ *cloud, hang func()) {
			s.store.AroundWrite = func(key string, apply func() error) error {
				if strings.HasSuffix(key, stack.Key(records.KindResource, string(queueURN("b")))) {
					hang()
				}
				return apply()
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store, objects := twoQueues(t)
			s := newScript(t, store, objects, agent{})
			hanging, goOn := make(chan struct{}), make(chan struct{})
			slowDown(s, objects, sync.OnceFunc(func() { close(hanging); <-goOn }))
			require.True(t, s.send(s.beginCreate(1, "new")))
			deleteBegun := make(chan bool)
			go func() { deleteBegun <- s.send(s.begin(2, apitype.OperationTypeDeleting, s.old("b"))) }()
			<-hanging

			checked, err := s.provider.Check(t.Context(), &rpc.CheckRequest{Urn: string(queueURN("new")), News: toStruct(nil)},
				func(_ context.Context, request *rpc.CheckRequest) (*rpc.CheckResponse, error) {
					return &rpc.CheckResponse{Inputs: request.News}, nil
				})
			require.NoError(t, err)
			created, err := s.provider.Create(t.Context(), &rpc.CreateRequest{Urn: string(queueURN("new")), Properties: checked.Inputs},
				func(_ context.Context, request *rpc.CreateRequest) (*rpc.CreateResponse, error) {
					return &rpc.CreateResponse{Id: "made", Properties: request.Properties}, nil
				})
			require.NoError(t, err)
			require.Equal(t, "made", created.Id)
			require.True(t, s.update.Receipt().Stored)

			close(goOn)
			require.True(t, <-deleteBegun)
			_, err = s.end()
			require.NoError(t, err)
		})
	}
}
