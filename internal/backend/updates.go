package backend

import (
	"net/http"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/access"
	"github.com/plunge-iac/plunge/internal/events"
	"github.com/plunge-iac/plunge/internal/run"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/records"
)

// unawaitedReplyDelay is how long the reply to a journal batch is held back if the engine is not waiting for it, as
// when the batch has only unchanged resources. The CLI sends one batch at a time, so entries gather during the delay.
// Without it there could be a request for each unchanged resource, which would take more work than the resource itself.
const unawaitedReplyDelay = 15 * time.Millisecond

func (s *server) routeUpdates() {
	s.routeStack("POST", "/begin-update", s.beginUpdate)
	// A CLI starts an update by these routes only if it is too old to know begin-update.
	for _, kind := range []string{"/update", "/preview", "/refresh", "/destroy"} {
		s.routeRefused("POST", kind, run.NoJournal)
	}
	s.routeStack("GET", "/update/"+importUpdateID, func(*http.Request, records.Stack) (any, error) {
		return apitype.UpdateResults{Status: apitype.StatusSucceeded}, nil
	})

	routeUpdate(s, "PATCH", "/journalentries", func(r *http.Request, u *run.Run, batch journalBatch) (any, error) {
		entries := batch.entries()
		err := u.Journal(r.Context(), entries)
		// The CLI ignores the receipt. The job reads it on the way, to learn whether the batch has been stored.
		receipt := u.Receipt()
		s.steps.track(u, entries, err == nil)
		if u.WasUnawaited() {
			time.Sleep(unawaitedReplyDelay)
		}
		return receipt, err
	})
	routeUpdate(s, "POST", "/events/batch", func(_ *http.Request, u *run.Run, batch events.Batch) (any, error) {
		forPlan, err := batch.ForPlan()
		if err != nil {
			u.FailForLostRequest(err)
		}
		u.Events(forPlan)
		return nil, err
	})
	// The CLI renews its lease token during a long update. Here that token never expires.
	routeUpdate(s, "POST", "/renew_lease", func(*http.Request, *run.Run, apitype.RenewUpdateLeaseRequest) (any, error) {
		return apitype.RenewUpdateLeaseResponse{Token: s.caller.Token}, nil
	})
	routeUpdate(s, "POST", "/complete", func(r *http.Request, u *run.Run, request apitype.CompleteUpdateRequest) (any, error) {
		return nil, u.Complete(r.Context(), request.Status)
	})
}

// routeUpdate serves a path under that of an update which has begun, and gives handle the update and the decoded body.
func routeUpdate[Request any](s *server, method, path string, handle func(*http.Request, *run.Run, Request) (any, error)) {
	s.routeStack(method, "/update/{update}"+path, func(r *http.Request, _ records.Stack) (any, error) {
		u, err := s.session.Runs.Find(r.PathValue("update"))
		if err != nil {
			return nil, err
		}
		request, err := decode[Request](r)
		if err != nil {
			// An error in reply is not enough. The engine does not wait for the reply to events or to some journal entries,
			// so it could go on to succeed although what this request held is lost.
			u.FailForLostRequest(err)
			return nil, err
		}
		return handle(r, u, request)
	})
}

// beginUpdate starts a preview, update, refresh, destroy or import, and gives the CLI the state to start from. An
// update gets its number in the log only once it changes something, so the version here is always 1.
func (s *server) beginUpdate(r *http.Request, stack records.Stack) (any, error) {
	request, err := decode[apitype.BeginUpdateRequest](r)
	if err != nil {
		return nil, err
	}
	if !steps.CommandOf(request).IsPreview {
		if err := s.session.Rights.Check(access.Update, "changing a stack"); err != nil {
			return nil, err
		}
	}
	tags, err := s.session.Store.DescribeOnce(r.Context(), stack)
	if err != nil {
		return nil, err
	}
	u, base, err := s.session.Runs.Begin(r.Context(), stack, request)
	if err != nil {
		return nil, err
	}
	return begunUpdate{Deployment: base.Versioned(), BeginUpdateResponse: apitype.BeginUpdateResponse{
		StartUpdateResponse:   apitype.StartUpdateResponse{Version: 1, Token: s.caller.Token, JournalVersion: u.JournalVersion},
		UpdateProgramResponse: apitype.UpdateProgramResponse{UpdateID: u.ID()},
		Stack:                 describeStack(stack, tags),
	}}, nil
}

// begunUpdate is [apitype.BeginUpdateResponse], with a state that is encoded as it is sent.
type begunUpdate struct {
	apitype.BeginUpdateResponse
	Deployment records.Versioned `json:"deployment"`
}
