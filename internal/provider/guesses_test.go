package provider

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// fragilePlugin starts processes that crash on the ID "bad", and never answer for the ID "endless".
type fragilePlugin struct{ Plugin }

type fragileProcess struct {
	rpc.ResourceProviderClient
	hasCrashed atomic.Bool
}

func (fragilePlugin) Path() string { return "/plugins/aws" }

func (fragilePlugin) StartAgain(context.Context) (rpc.ResourceProviderClient, string, error) {
	return &fragileProcess{}, "", nil
}

func (*fragileProcess) Configure(context.Context, *rpc.ConfigureRequest, ...grpc.CallOption) (*rpc.ConfigureResponse, error) {
	return &rpc.ConfigureResponse{}, nil
}

func (f *fragileProcess) Read(ctx context.Context, request *rpc.ReadRequest, _ ...grpc.CallOption) (*rpc.ReadResponse, error) {
	switch request.Id {
	case "bad":
		f.hasCrashed.Store(true)
	case "endless":
		<-ctx.Done()
		return nil, ctx.Err()
	}
	if time.Sleep(time.Second); f.hasCrashed.Load() {
		return nil, status.Error(codes.Unavailable, "error reading from server: EOF")
	}
	return &rpc.ReadResponse{Id: request.Id}, nil
}

func TestACrashCountsOnlyAgainstTheGuessThatCausedIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := configured(fragilePlugin{}, "aws", nil)
		var reads sync.WaitGroup
		for _, id := range []string{"first", "bad", "second", "third"} {
			reads.Go(func() {
				if live, err := p.ReadGuess(t.Context(), queueURN, id); id == "bad" {
					assert.ErrorIs(t, err, ErrWrongID)
				} else if assert.NoError(t, err) {
					assert.Equal(t, id, live.Id)
				}
			})
		}
		reads.Wait()
	})
}

func TestAGuessThatGetsNoAnswerEndsAndProvesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := configured(fragilePlugin{}, "aws", nil).ReadGuess(t.Context(), queueURN, "endless")
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.NotErrorIs(t, err, ErrWrongID)
	})
}
