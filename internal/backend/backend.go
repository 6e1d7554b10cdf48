// Package backend is the state backend that the stock Pulumi CLI talks to. It turns each of the CLI's HTTP requests
// into a call on a [session.Session], and the result into the reply that the CLI expects.
//
// It speaks Pulumi Cloud's protocol, because only there does the engine send a journal: it announces each create,
// update or delete with a `begin` entry, and waits for the reply before it calls the provider. That gives plunge the
// chance to check the step and to record it first. To the user it still behaves as a DIY backend does: there is one
// organization, and there are no Pulumi Cloud features.
//
// An update is a series of requests. begin-update gives the CLI the stack's state, batches of journal entries and of
// engine events follow, and complete ends it. Any other request stands alone, and is mostly about a whole stack.
//
// The comments use these words:
//
//   - The job is the side of plunge that runs the CLI and has the user's terminal. It passes the CLI's requests on to
//     the host, which has the state store and this package, and may be a daemon on another machine.
//   - A refusal is a named error with which plunge declines to go on.
//
// This package must not know whether a step or a command is safe, which packages run and stackops decide, or how state
// is stored. Nor must it know how requests reach it, or who may send them.
package backend

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	json "github.com/go-json-experiment/json/v1"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/access"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/limits"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/session"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// Caller describes the job whose CLI a handler serves.
type Caller struct {
	// User is the name that `pulumi whoami` shows.
	User string
	// Token is the access token that the job requires of each of the CLI's requests. During an update the CLI sends
	// that update's lease token instead, so the handler gives this one out as the lease token too.
	Token string
	// Changed is told of each change that the CLI has made or tried to make. It must not be nil, and may be called
	// from several goroutines at once.
	Changed func(Change)
}

type server struct {
	session *session.Session
	caller  Caller
	mux     *http.ServeMux
	steps   stepTracker
}

// NewHandler returns the handler for the requests of one CLI process. It checks no token, so it must be given only
// requests that have been authenticated already.
//
// Call ended once the process has gone and its requests are over. It reports each step that has no result as [Unknown].
func NewHandler(served *session.Session, caller Caller) (_ http.Handler, ended func()) {
	s := &server{session: served, caller: caller, mux: http.NewServeMux(), steps: stepTracker{report: caller.Changed, open: map[stepID]Change{}}}
	s.route("GET /api/user", s.user)
	s.route("GET /api/user/organizations/default", s.defaultOrganization)
	s.route("GET /api/capabilities", s.capabilities)
	s.routeStacks()
	s.routeUpdates()
	s.route("/", func(r *http.Request) (any, error) {
		return nil, statusError{http.StatusNotFound, fmt.Sprintf(
			"%s is a feature of Pulumi Cloud, which a plunge store lacks, as a DIY backend does", r.URL.Path)}
	})
	return s.mux, s.steps.reportUnfinished
}

// reportCommand tells [Caller.Changed] that a command on a whole stack has ended with err, and returns err.
func (s *server) reportCommand(stack records.Stack, command string, err error) error {
	s.caller.Changed(StackChange(stack, command, err))
	return err
}

// statusError is an error with the HTTP status and the message that the CLI is to get.
type statusError struct {
	status  int
	message string
}

func (e statusError) Error() string { return e.message }

// route serves a pattern with a function whose result is sent as JSON, if the job has the level that [access.Routes] gives. If that
// fails, the CLI gets the error in place of the result. The session's report is told of it too, so that the job can print a refusal in full.
func (s *server) route(pattern string, handle func(*http.Request) (any, error)) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		var response any
		err := s.session.Rights.CheckRequest(access.Routes, pattern)
		if err == nil {
			response, err = handle(r)
		}
		w.Header().Set("Content-Type", "application/json")
		if err != nil {
			failure := asStatus(s.session.Report.NoteError(err))
			w.WriteHeader(failure.status)
			response = apitype.ErrorResponse{Code: failure.status, Message: s.session.Report.Conceal(failure.message)}
		}
		// A failed write means that the CLI has gone.
		_ = jsonv2.MarshalWrite(w, response, json.DefaultOptionsV1())
	})
}

// asStatus chooses the reply for an error. It never gives a 5xx, since the CLI would send the request again. It gives
// 409 only for a stack that exists already, since in reply to begin-update the CLI takes that status to mean that
// another update is in progress.
func asStatus(err error) statusError {
	if known, ok := errors.AsType[statusError](err); ok {
		return known
	}
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		// The CLI gets only the first line, since the job prints the whole refusal when the CLI has ended.
		return statusError{http.StatusUnprocessableEntity, refused.Headline()}
	}
	switch {
	case errors.Is(err, limits.ErrExceeded):
		return statusError{http.StatusRequestEntityTooLarge, err.Error()}
	case errors.Is(err, stacks.ErrNotFound):
		return statusError{http.StatusNotFound, err.Error()}
	case errors.Is(err, stacks.ErrExists):
		return statusError{http.StatusConflict, err.Error()}
	case errors.Is(err, stacks.ErrHasResources):
		// The CLI looks for this status and these exact words before it suggests `stack rm --force`.
		return statusError{http.StatusBadRequest, "Bad Request: Stack still contains resources."}
	default:
		return statusError{http.StatusFailedDependency, err.Error()}
	}
}

// inOnePass has encoding/json's rules, except that a text is decoded as it is read, without first being checked as a whole.
var inOnePass = jsonv2.JoinOptions(json.DefaultOptionsV1(), json.ReportErrorsWithLegacySemantics(false))

// decode reads a request's JSON body. One that is past plunge's limits gives a 413, and any other failure a 400.
func decode[T any](r *http.Request) (request T, err error) {
	body, err := bodyOf(r)
	if errors.Is(err, limits.ErrExceeded) {
		return request, fmt.Errorf("read the request: %w", err)
	}
	if err == nil {
		err = jsonv2.UnmarshalDecode(jsontext.NewDecoder(body, inOnePass), &request)
	}
	if err != nil {
		return request, statusError{http.StatusBadRequest, "read the request: " + err.Error()}
	}
	return request, nil
}

// bodyOf returns a request's body, decompressed if need be, once it has been checked against plunge's limits.
func bodyOf(r *http.Request) (io.Reader, error) {
	if r.Header.Get("Content-Encoding") == "gzip" {
		return limits.ReadGzip(r.Body, r.ContentLength)
	}
	body, err := limits.Read(r.Body, r.ContentLength)
	return bytes.NewReader(body), err
}

// stackOf returns the stack of that name in the project of a request's path. It fails if the organization is not the
// one that a DIY backend has, or if either name is not valid.
func stackOf(r *http.Request, name string) (records.Stack, error) {
	if organization := r.PathValue("organization"); organization != diy.Organization {
		return records.Stack{}, statusError{http.StatusBadRequest, fmt.Sprintf(
			"the organization must be %q, as in a DIY backend, not %q. For stack %s of project %[2]s, write %[1]s/%[2]s/%[3]s",
			diy.Organization, organization, name)}
	}
	stack := records.Stack{Project: r.PathValue("project"), Name: name}
	return stack, stack.Check()
}

// account is the part of Pulumi Cloud's description of a user that the CLI needs.
type account struct {
	Login string `json:"githubLogin"`
	Name  string `json:"name"`
}

func (s *server) user(*http.Request) (any, error) {
	return account{Login: s.caller.User, Name: s.caller.User}, nil
}

func (s *server) defaultOrganization(*http.Request) (any, error) {
	return apitype.GetDefaultOrganizationResponse{GitHubLogin: diy.Organization}, nil
}

// capabilities has the CLI start each update with a single begin-update request, and ask for a stack's outputs alone where it
// needs no more. It also announces the newest version of
// the state's schema, without which the CLI would label what it sends as version 3 and drop its list of features.
func (s *server) capabilities(*http.Request) (any, error) {
	schema, err := json.Marshal(apitype.DeploymentSchemaVersionConfig{Version: stack.DeploymentSchemaVersionLatest})
	return apitype.CapabilitiesResponse{Capabilities: []apitype.APICapabilityConfig{
		{Capability: apitype.BeginUpdate, Version: 1},
		{Capability: apitype.StackOutputs, Version: 1},
		{Capability: apitype.DeploymentSchemaVersion, Version: 1, Configuration: schema},
	}}, err
}
