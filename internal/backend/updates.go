package backend

import (
	"net/http"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/run"
	"github.com/plunge-iac/plunge/records"
)

// gatherFor holds back a reply that nothing waits for. The CLI sends its next batch on the reply, and one
// for each unchanged resource would cost both sides more than the resource does.
const gatherFor = 15 * time.Millisecond

func (s *server) routeUpdates() {
	s.routeStack("POST", "/begin-update", s.begin)
	// A CLI that starts an update by these routes is from before begin-update.
	for _, kind := range []string{"/update", "/preview", "/refresh", "/destroy"} {
		s.routeRefused("POST", kind, run.NoJournal)
	}
	s.routeStack("GET", "/update/"+finishedID, func(*http.Request, records.Stack) (any, error) {
		return apitype.UpdateResults{Status: apitype.StatusSucceeded}, nil
	})

	routeUpdate(s, "PATCH", "/journalentries", func(r *http.Request, u *run.Run, batch journalBatch) (any, error) {
		entries := batch.entries()
		err := u.Journal(r.Context(), entries)
		receipt := u.Receipt()
		s.steps.follow(u, entries, err == nil)
		if u.WasUnawaited() {
			time.Sleep(gatherFor)
		}
		return receipt, err
	})
	routeUpdate(s, "POST", "/events/batch", func(_ *http.Request, u *run.Run, batch apitype.EngineEventBatch) (any, error) {
		u.Events(batch.Events)
		return nil, nil
	})
	routeUpdate(s, "POST", "/renew_lease", func(*http.Request, *run.Run, apitype.RenewUpdateLeaseRequest) (any, error) {
		return apitype.RenewUpdateLeaseResponse{Token: s.caller.Token}, nil
	})
	routeUpdate(s, "POST", "/complete", func(r *http.Request, u *run.Run, request apitype.CompleteUpdateRequest) (any, error) {
		return nil, u.Complete(r.Context(), request.Status)
	})
}

func routeUpdate[Request any](s *server, method, path string, handle func(*http.Request, *run.Run, Request) (any, error)) {
	s.routeStack(method, "/update/{update}"+path, func(r *http.Request, _ records.Stack) (any, error) {
		u, err := s.session.Runs.Find(r.PathValue("update"))
		if err != nil {
			return nil, err
		}
		request, err := decode[Request](r)
		if err != nil {
			// The CLI ignores the reply to some entries, so the update has to remember the loss.
			u.Abort(err)
			return nil, err
		}
		return handle(r, u, request)
	})
}

func (s *server) begin(r *http.Request, stack records.Stack) (any, error) {
	request, err := decode[apitype.BeginUpdateRequest](r)
	if err != nil {
		return nil, err
	}
	tags, err := s.session.Store.DescribeOnce(r.Context(), stack)
	if err != nil {
		return nil, err
	}
	u, base, err := s.session.Runs.Begin(r.Context(), stack, request)
	if err != nil {
		return nil, err
	}
	deployment, err := base.Deployment()
	return apitype.BeginUpdateResponse{
		StartUpdateResponse:   apitype.StartUpdateResponse{Version: 1, Token: s.caller.Token, JournalVersion: u.JournalVersion},
		UpdateProgramResponse: apitype.UpdateProgramResponse{UpdateID: u.ID()},
		Deployment:            &deployment,
		Stack:                 describeStack(stack, tags),
	}, err
}
