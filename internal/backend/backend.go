// Package backend answers the HTTP calls that the Pulumi CLI makes to a service, as a DIY backend would
// behave. Only that protocol has a journal, whose `begin` comes before each provider call.
// It translates; package run decides.
package backend

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/limits"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/session"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// Caller is the job that a handler serves.
type Caller struct {
	User string
	// Token is what the job's listener wants with each request, and so also each update's lease.
	Token string
	// Changed is told of each change that the job makes.
	Changed func(Change)
}

type server struct {
	session *session.Session
	caller  Caller
	mux     *http.ServeMux
	steps   steps
}

// NewHandler serves one CLI process, after which ended is to be called. The caller has checked the token.
func NewHandler(served *session.Session, caller Caller) (_ http.Handler, ended func()) {
	s := &server{session: served, caller: caller, mux: http.NewServeMux(), steps: steps{report: caller.Changed, open: map[stepID]Change{}}}
	s.route("GET /api/user", s.user)
	s.route("GET /api/user/organizations/default", s.defaultOrganization)
	s.route("GET /api/capabilities", s.capabilities)
	s.routeStacks()
	s.routeUpdates()
	s.route("/", func(r *http.Request) (any, error) {
		return nil, statusError{http.StatusNotFound, fmt.Sprintf(
			"%s is a feature of Pulumi Cloud, which a plunge store lacks, as a DIY backend does", r.URL.Path)}
	})
	return s.mux, s.steps.abandon
}

// changed reports a command on a whole stack. It returns err.
func (s *server) changed(stack records.Stack, command string, err error) error {
	s.caller.Changed(StackChange(stack, command, err))
	return err
}

// statusError is an error that the CLI knows by its status, or by its exact words.
type statusError struct {
	status  int
	message string
}

func (e statusError) Error() string { return e.message }

func (s *server) route(pattern string, handle func(*http.Request) (any, error)) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		response, err := handle(r)
		w.Header().Set("Content-Type", "application/json")
		if err != nil {
			failure := asStatus(s.session.Report.Fail(err))
			w.WriteHeader(failure.status)
			response = apitype.ErrorResponse{Code: failure.status, Message: failure.message}
		}
		// A failed write means that the CLI has gone.
		_ = json.NewEncoder(w).Encode(response)
	})
}

// asStatus never gives a 5xx, which the CLI would retry, nor a 409 for an update, which it takes for a lock.
func asStatus(err error) statusError {
	if known, ok := errors.AsType[statusError](err); ok {
		return known
	}
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		// The job prints the whole refusal once, when the CLI has ended.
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
		return statusError{http.StatusBadRequest, "Bad Request: Stack still contains resources."}
	default:
		return statusError{http.StatusFailedDependency, err.Error()}
	}
}

func decode[T any](r *http.Request) (request T, err error) {
	body, err := bodyOf(r)
	if errors.Is(err, limits.ErrExceeded) {
		return request, fmt.Errorf("read the request: %w", err)
	}
	if err == nil {
		err = json.NewDecoder(body).Decode(&request)
	}
	if err != nil {
		return request, statusError{http.StatusBadRequest, "read the request: " + err.Error()}
	}
	return request, nil
}

func bodyOf(r *http.Request) (io.Reader, error) {
	if r.Header.Get("Content-Encoding") == "gzip" {
		return limits.ReadGzip(r.Body, r.ContentLength)
	}
	body, err := limits.Read(r.Body, r.ContentLength)
	return bytes.NewReader(body), err
}

func stackOf(r *http.Request, name string) (records.Stack, error) {
	if organization := r.PathValue("organization"); organization != diy.Organization {
		return records.Stack{}, statusError{http.StatusBadRequest, fmt.Sprintf(
			"the organization must be %q, as in a DIY backend, not %q", diy.Organization, organization)}
	}
	stack := records.Stack{Project: r.PathValue("project"), Name: name}
	return stack, stack.Check()
}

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

func (s *server) capabilities(*http.Request) (any, error) {
	schema, err := json.Marshal(apitype.DeploymentSchemaVersionConfig{Version: stack.DeploymentSchemaVersionLatest})
	return apitype.CapabilitiesResponse{Capabilities: []apitype.APICapabilityConfig{
		{Capability: apitype.BeginUpdate, Version: 1},
		{Capability: apitype.DeploymentSchemaVersion, Version: 1, Configuration: schema},
	}}, err
}
