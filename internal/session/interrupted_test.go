package session_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plunge-iac/plunge/internal/intercept"
)

func TestACreateWhoseOutcomeIsUnknownStaysPending(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		answer              error
		cancelled, timedOut bool
		pending             bool
	}{
		"a plain error":                  {answer: status.Error(codes.Unknown, "AccessDenied")},
		"an invalid input":               {answer: status.Error(codes.InvalidArgument, "no such zone")},
		"the provider died":              {answer: status.Error(codes.Unavailable, "error reading from server: EOF"), pending: true},
		"the stream was reset":           {answer: status.Error(codes.Internal, "stream terminated by RST_STREAM"), pending: true},
		"the call was cancelled":         {answer: status.Error(codes.Canceled, "gone"), pending: true},
		"the call's deadline":            {answer: status.Error(codes.DeadlineExceeded, "late"), pending: true},
		"the provider's own deadline":    {answer: status.Error(codes.Unknown, "creating queue: context deadline exceeded"), pending: true},
		"the cloud could not be reached": {answer: status.Error(codes.Unknown, "dial tcp: connect: connection refused")},
		"an invalid timeout":             {answer: status.Error(codes.Unknown, "invalid visibility timeout, or part thereof")},
		"the connection was reset":       {answer: status.Error(codes.Unknown, "read tcp: read: connection reset by peer"), pending: true},
		"the answer was cut short":       {answer: status.Error(codes.Unknown, "reading the body: unexpected EOF"), pending: true},
		"there was no answer":            {answer: status.Error(codes.Unknown, `Post "https://cloud.invalid/": EOF`), pending: true},
		"the pipe broke":                 {answer: status.Error(codes.Unknown, "write tcp: write: broken pipe"), pending: true},
		"a socket of Node's was closed":  {answer: status.Error(codes.Unknown, "socket hang up"), pending: true},
		"a gateway gave up":              {answer: status.Error(codes.Unknown, "504 Gateway Timeout"), pending: true},
		"the resource's timeout":         {answer: status.Error(codes.Unknown, "gave up"), timedOut: true, pending: true},
		"the provider was told to stop":  {answer: status.Error(codes.Unknown, "gave up"), cancelled: true, pending: true},
		"the engine rejected the answer": {pending: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store, objects := twoQueues(t)
				s := newScript(t, store, objects, agent{})
				require.True(t, s.send(s.beginCreate(1, "new")))
				_, _ = s.provider.Create(t.Context(), &rpc.CreateRequest{Urn: string(queueURN("new")), Properties: toStruct(nil), Timeout: 1},
					func(context.Context, *rpc.CreateRequest) (*rpc.CreateResponse, error) {
						if c.cancelled {
							s.provider.Instance.Cancel()
						}
						if c.timedOut {
							time.Sleep(time.Second)
						}
						return &rpc.CreateResponse{}, c.answer
					})
				require.True(t, s.send(s.entry(apitype.JournalEntryKindFailure, 1, s.queue("new", ""))))
				warnings, _ := s.end()
				record := storedRecord(t, store, "new")
				require.Equal(t, c.pending, record != nil && len(record.Pending) == 1)
				require.Equal(t, c.pending, strings.Contains(strings.Join(warnings, "\n"), string(queueURN("new"))))
			})
		})
	}
}

// signalled counts the signals for its CLI.
type signalled struct {
	agent
	count atomic.Int32
}

func (s *signalled) InterruptStalled(context.Context) { s.count.Add(1) }

func TestAStalledCLIIsInterruptedOnlyWhenNoStepIsRunning(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		store, objects := twoQueues(t)
		job := &signalled{}
		s := newScript(t, store, objects, job, "continue-on-error")
		require.True(t, s.send(s.beginCreate(1, "slow")))
		require.False(t, s.send(s.entry(99, 0, nil)))
		time.Sleep(time.Hour)
		require.Zero(t, job.count.Load())

		require.True(t, s.send(s.success(1, s.queue("slow", "id-slow"))))
		time.Sleep(5 * time.Second)
		require.EqualValues(t, 1, job.count.Load())
		// The engine answers the interrupt by calling each provider's Cancel.
		s.provider.Busy()()
		time.Sleep(10 * time.Second)
		require.EqualValues(t, 1, job.count.Load(), "its plugins get time to exit")
		time.Sleep(time.Hour)
		require.EqualValues(t, 2, job.count.Load(), "the second signal tells Pulumi to stop now")
		_, err := s.end()
		require.Error(t, err)
	})
}

// With --continue-on-error the CLI panics if the reply to a batch with outputs is an error.
func TestAStepThatIsRefusedBesideOutputsIsStoppedAtItsProvider(t *testing.T) {
	t.Parallel()
	store, objects := twoQueues(t)
	s := newScript(t, store, objects, agent{}, "continue-on-error")
	require.True(t, s.update.Receipt().Stored)
	require.False(t, s.send(s.entry(99, 0, nil)))
	outputs := func() any {
		entry := s.entry(apitype.JournalEntryKindOutputs, 10, s.old("shop-dev"))
		entry.RemoveOld = s.index("shop-dev")
		return entry
	}
	require.True(t, s.send(outputs(), s.begin(1, apitype.OperationTypeDeleting, s.old("b"))))
	require.False(t, s.update.Receipt().Stored, "the job must not take the acknowledgement for a stored batch")
	_, stopped := s.provider.Delete(t.Context(), &rpc.DeleteRequest{Urn: string(queueURN("b"))}, nil)
	require.ErrorContains(t, stopped, intercept.ErrUpdateStopped.Error())
	// A retained resource's delete calls no provider, and so succeeds.
	deleted := s.success(1, nil)
	deleted.RemoveOld = s.index("b")
	require.True(t, s.send(deleted))

	unproxied := s.queue("unproxied", "")
	unproxied.Provider += "-other"
	require.False(t, s.send(outputs(), s.begin(2, apitype.OperationTypeCreating, unproxied)), "nothing else would stop it")
	_, err := s.end()
	require.Error(t, err)
	require.Len(t, storedIDs(t, store, "b"), 1)
}
