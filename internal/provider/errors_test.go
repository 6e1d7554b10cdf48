package provider

import (
	"errors"
	"testing"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plunge-iac/plunge/markers"
)

func TestWhichErrorsMeanThatAnObjectIsAbsent(t *testing.T) {
	for message, want := range map[string]bool{
		"couldn't find resource": true,
		"NoSuchEntity: The role with name forbidden-403 cannot be found":           true,
		"ResourceNotFoundException: permission set not found":                      true,
		"googleapi: Error 404: Resource not found":                                 true,
		"The specified queue does not exist or you do not have access to it":       false,
		"Error 404: not found, or you don't have permission to see it":             false,
		"Permission 'pubsub.topics.get' denied on resource (or it does not exist)": false,
		"AuthorizationError: topic not found":                                      false,
		"not found, or the caller lacks the required permissions":                  false,
		"credentials not found":                                                    false,
		"Throttling: rate exceeded":                                                false,
	} {
		require.Equal(t, want, meansAbsent(markers.FamilyOf("aws:a:B"), "forbidden-403", errors.New(message)), message)
	}
	require.False(t, meansAbsent(markers.FamilyOf("kubernetes:a:B"), "x", errors.New("not found")))
}

func TestACreateMadeNothingOnlyIfItsProviderSaysSo(t *testing.T) {
	for name, c := range map[string]struct {
		err  error
		want bool
	}{
		"the cloud turned it down":         {status.Error(codes.Unknown, "InvalidParameterValue: the name is too long"), true},
		"the name is taken":                {status.Error(codes.AlreadyExists, "it exists"), true},
		"an input called timeout is bad":   {status.Error(codes.InvalidArgument, "visibility timeout must be below 43200"), true},
		"the cloud was never reached":      {status.Error(codes.Unknown, "dial tcp: connect: connection refused"), true},
		"its details name no object":       {initFailed(t, &rpc.ErrorResourceInitFailed{}), true},
		"it succeeded":                     {nil, false},
		"its details name an object":       {initFailed(t, &rpc.ErrorResourceInitFailed{Id: "q-1"}), false},
		"the error is not from a provider": {errBroken, false},
		"the provider died":                {status.Error(codes.Unavailable, "no"), false},
		"the call was cancelled":           {status.Error(codes.Canceled, "no"), false},
		"the call timed out":               {status.Error(codes.DeadlineExceeded, "no"), false},
		"gRPC failed":                      {status.Error(codes.Internal, "no"), false},
		"the answer was damaged":           {status.Error(codes.DataLoss, "no"), false},
		"the answer was too large":         {status.Error(codes.ResourceExhausted, "grpc: received message larger than max (5 vs. 4)"), false},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, c.want, MadeNothing(c.err)) })
	}
}

func TestAProviderThatNeverLearnedTheCloudsAnswerMayHaveMadeAnObject(t *testing.T) {
	for _, message := range []string{
		"creating queue: context canceled",
		"creating queue: context deadline exceeded",
		"timeout while waiting for state to become 'available'",
		"net/http: timeout awaiting response headers",
		"Client.Timeout exceeded while awaiting headers",
		"the operation timed out",
		"read tcp: i/o timeout",
		"read ETIMEDOUT",
		"504 Gateway Time-out",
		"502 Bad Gateway",
		"read: connection reset by peer",
		"http2: client connection lost",
		"An existing connection was forcibly closed by the remote host",
		"use of closed network connection",
		"http: server closed idle connection",
		"write: broken pipe",
		"unexpected EOF",
		`Post "/queues": EOF`,
		"socket hang up",
		"read ECONNRESET",
		"write EPIPE",
		"http2: server sent GOAWAY",
		"stream error: stream ID 3; INTERNAL_ERROR",
	} {
		require.False(t, MadeNothing(status.Error(codes.Unknown, message)), message)
	}
}

func TestThePermissionToTagIsNamedOnlyIfItWasDenied(t *testing.T) {
	for message, want := range map[string]string{
		"User ci is not authorized to perform: iam:TagRole on resource: role/app":           "iam:TagRole",
		"UnauthorizedOperation: ci may not perform: ec2:CreateTags":                         "ec2:CreateTags",
		"AccessDenied: no policy allows the s3:PutBucketTagging action":                     "s3:PutBucketTagging",
		"AuthorizationFailed: the client may not perform 'Microsoft.Resources/tags/write'":  "/tags/write",
		"Error 403: Required 'compute.disks.setLabels' permission":                          ".setLabels",
		"User ci is not authorized to perform: iam:CreateRole on resource: role/TagManager": "",
		"User ci is not authorized to perform: iam:ListRoleTags":                            "",
		"Throttling: too many calls of iam:TagRole":                                         "",
	} {
		got := DeniedTagging(status.Error(codes.Unknown, message))
		require.Equal(t, want == "", got == "", message)
		require.Contains(t, got, want, message)
	}
}

func TestAMessageHasNoneOfGRPCsWrapping(t *testing.T) {
	require.Equal(t, "no such queue", Message(status.Error(codes.Unknown, "no such queue")))
	require.Equal(t, "broken", Message(errBroken))
}

func TestAnErrorWithoutAnObjectsIDAndStateIsNoPartialState(t *testing.T) {
	given := &rpc.ReadResponse{Id: "given"}
	for name, err := range map[string]error{
		"no error":   nil,
		"no details": status.Error(codes.Unknown, "no"),
		"no ID":      initFailed(t, &rpc.ErrorResourceInitFailed{Properties: toStruct(t, obj{})}),
		"no state":   initFailed(t, &rpc.ErrorResourceInitFailed{Id: "q-1"}),
	} {
		response, partial := PartialState(given, err)
		require.False(t, partial, name)
		require.Same(t, given, response, name)
	}
}

func TestEditingAPartialStateKeepsTheRestOfTheError(t *testing.T) {
	original := initFailed(t, &rpc.ErrorResourceInitFailed{Id: "q-1", Properties: toStruct(t, obj{"v": "old"}), RefreshBeforeUpdate: true})
	edited := EditPartialState(original, func(state *rpc.ErrorResourceInitFailed) { state.Properties = toStruct(t, obj{"v": "new"}) })

	require.Equal(t, codes.Unknown, status.Code(edited))
	require.Equal(t, "never became ready", Message(edited))
	after, partial := PartialState(nil, edited)
	require.True(t, partial)
	require.Equal(t, "q-1", after.Id)
	require.True(t, after.RefreshBeforeUpdate)
	require.Equal(t, obj{"v": "new"}, after.Properties.AsMap())
	before, _ := PartialState(nil, original)
	require.Equal(t, obj{"v": "old"}, before.Properties.AsMap())
}

func TestAnErrorWithNoPartialStateIsNotEdited(t *testing.T) {
	other, err := status.New(codes.InvalidArgument, "no").WithDetails(&rpc.ConfigureErrorMissingKeys{})
	require.NoError(t, err)
	for _, err := range []error{errBroken, other.Err()} {
		require.Same(t, err, EditPartialState(err, func(*rpc.ErrorResourceInitFailed) { t.Error("it was edited") }))
	}
}
