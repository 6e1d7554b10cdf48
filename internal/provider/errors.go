package provider

import (
	"regexp"
	"slices"
	"strings"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plunge-iac/plunge/markers"
)

// This file reads providers' errors. Most carry no code that says what went wrong, so only their text can tell.

// Message returns an error's text without gRPC's wrapping.
func Message(err error) string { return status.Convert(err).Message() }

// PartialState returns the state that comes with err, as the answer to a Read. A provider sends such an error for an object that exists
// but failed to initialize. If err is nil or has no such state, PartialState returns response as it is, and false.
func PartialState(response *rpc.ReadResponse, err error) (_ *rpc.ReadResponse, partial bool) {
	for _, detail := range status.Convert(err).Details() {
		if state, ok := detail.(*rpc.ErrorResourceInitFailed); ok && state.Id != "" && state.Properties != nil {
			return &rpc.ReadResponse{Id: state.Id, Properties: state.Properties, Inputs: state.Inputs, RefreshBeforeUpdate: state.RefreshBeforeUpdate}, true
		}
	}
	return response, false
}

// EditPartialState returns a copy of err in which edit has changed the state of the object that failed to initialize. If err has no such
// state, it is returned as it is. It must not be nil.
func EditPartialState(err error, edit func(*rpc.ErrorResourceInitFailed)) error {
	failure := status.Convert(err).Proto()
	for _, detail := range failure.Details {
		var state rpc.ErrorResourceInitFailed
		if detail.UnmarshalTo(&state) != nil {
			continue
		}
		if edit(&state); detail.MarshalFrom(&state) == nil {
			return status.ErrorProto(failure)
		}
	}
	return err
}

var (
	// saysAbsent matches how the importers of many Terraform types answer for an object that does not exist.
	saysAbsent = regexp.MustCompile(`(?i)couldn't find|not ?found|does not exist|non-?existent|no ?such\w|\b404\b`)
	// saysDenied matches how a cloud answers a caller that lacks permission or credentials. Such an answer often says "not found" too.
	saysDenied = regexp.MustCompile(`(?i)denied|forbidden|unauthori[sz]ed|unauthenticated|not (authori[sz]ed|allowed|permitted)|authori[sz]ation ?(error|fail)|` +
		`(n[o']t have|has no|have no|lacks?|lacking|missing|insufficient|without|no) (the |sufficient |enough )?(required |necessary )?(access|permissions?|privileges?|rights)\b|` +
		`(no|valid|default|retrieve|load|find) credentials?|credentials (were |was |are )?not|expired ?token|token (has |is )?expired|\b40[13]\b`)
)

// meansAbsent reports whether the error of a Read by an ID alone says that there is no such object. Only providers that are bridged from
// Terraform say that with an error. An error that may be a denial does not count: the object may exist, and be someone else's.
func meansAbsent(family *markers.Family, id string, err error) bool {
	// The error may quote the ID, and one such as "page-404" or "forbidden-words" must not decide the matter.
	text := strings.ReplaceAll(Message(err), id, "")
	return family.Source == markers.Mapping && saysAbsent.MatchString(text) && !saysDenied.MatchString(text)
}

// namesTagging finds the name of a permission to write tags in a cloud's error: iam:TagRole, ec2:CreateTags, s3:PutBucketTagging,
// Microsoft.Resources/tags/write or compute.disks.setLabels.
var namesTagging = regexp.MustCompile(`\b[\w-]+: ?(Tag[A-Z]\w*|(Create|Add|Put|Update|Change)\w*Tag\w*)|/tags/write\b|\.setLabels\b`)

// DeniedTagging returns the name of the permission to write tags that an error says the caller lacks, or "" if it says no such thing.
// For Azure and Google Cloud it returns only the end of that name, such as ".setLabels".
func DeniedTagging(err error) string {
	if !saysDenied.MatchString(Message(err)) {
		return ""
	}
	return namesTagging.FindString(Message(err))
}

// stoppedWaiting matches what providers and gRPC say when a request may have been carried out, and they never
// learned its answer. A connection that could not be opened is not among these, since nothing was sent.
var stoppedWaiting = regexp.MustCompile(`(?i)` +
	// The provider, or something on the way, gave up.
	`context canceled|deadline exceeded|timeout (while waiting|awaiting|exceeded)|timed out|i/o timeout|\bETIMEDOUT\b|gateway time-?out|bad gateway` +
	// The connection broke.
	`|connection (was )?(reset|aborted|closed|lost)|forcibly closed|closed (network |idle )?connection|broken pipe|(unexpected|:) EOF\b` +
	`|socket hang up|\bECONN(RESET|ABORTED)\b|\bEPIPE\b|\bGOAWAY\b|stream error` +
	// The answer could not be passed on.
	`|message larger than max`)

// MadeNothing reports whether the error of a Create shows that no object was made. That is so only if the provider itself answered, named
// no object, and did not merely stop waiting for the cloud. When in doubt it says no, since plunge then keeps the create as a pending
// operation and the next run looks for its object, whereas a wrong yes would lose track of that object.
func MadeNothing(err error) bool {
	answer, fromProvider := status.FromError(err)
	switch answer.Code() {
	case codes.OK, codes.Unavailable, codes.Canceled, codes.DeadlineExceeded, codes.Internal, codes.DataLoss:
		// Either the call succeeded, or the error may be gRPC's own, as when the provider has died or its answer was lost.
		return false
	default:
		madeObject := slices.ContainsFunc(answer.Details(), func(detail any) bool {
			partial, ok := detail.(*rpc.ErrorResourceInitFailed)
			return ok && partial.Id != ""
		})
		return fromProvider && !madeObject && !stoppedWaiting.MatchString(answer.Message())
	}
}

// saysEnded matches how Pulumi's bridge answers when the Terraform provider behind it has ended.
var saysEnded = regexp.MustCompile(`code = Unavailable|Plugin did not respond|plugin exited`)

// HasEnded reports whether a call has failed because the provider's process has ended, as when it crashes.
func HasEnded(err error) bool {
	return status.Code(err) == codes.Unavailable || saysEnded.MatchString(Message(err))
}

// saysMalformed matches how a provider's parser of IDs, or a cloud, answers an ID that does not have the form of the type's.
var saysMalformed = regexp.MustCompile(`(?i)malformed|(unexpected|wrong|incorrect) format|pars(e|ing)\b|accepted formats|expected\b.*\bID|` +
	`invalid (\w+ ){0,3}(ID|ARN|identifier)\b|Invalid\w*(Id|Arn|Parameter\w*|ResourceType)\b|Validation(Exception|Error)|NoRegisteredProviderFound`)

// saysInvalidOther matches the other things that such an error may call invalid: the credentials, a host, or a reply that did not come from the cloud.
var saysInvalidOther = regexp.MustCompile(`(?i)token|credential|signature|certificate|invalid character|deserializ|dial |lookup `)

// rejectsID reports whether the error of a Read by an ID alone is about the ID itself, and so says nothing of any object.
func rejectsID(id string, err error) bool {
	text := strings.ReplaceAll(Message(err), id, "")
	return saysMalformed.MatchString(text) && !saysInvalidOther.MatchString(text) && !saysDenied.MatchString(text)
}
