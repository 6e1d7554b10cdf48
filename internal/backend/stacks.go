package backend

import (
	"cmp"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/internal/stackops"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

const projectPath = "/api/stacks/{organization}/{project}"

// importUpdateID is the update ID in the reply to an import of a stack's state. Pulumi Cloud imports in the background, so
// the CLI polls that update until it ends. Here the import is over before the reply, so the poll always says "succeeded".
const importUpdateID = "finished"

func (s *server) routeStacks() {
	s.route("GET /api/user/stacks", s.listStacks)
	s.route("HEAD "+projectPath, s.projectExists)
	s.route("POST "+projectPath, s.createStack)
	s.routeStack("GET", "", s.getStack)
	s.routeStack("DELETE", "", func(r *http.Request, stack records.Stack) (any, error) {
		return nil, s.reportCommand(stack, "rm", s.session.Stacks.RemoveStack(r.Context(), stack, r.URL.Query().Get("force") == "true"))
	})
	s.routeStack("PATCH", "/tags", s.setTags)
	s.routeStack("GET", "/export", s.export)
	s.routeStack("GET", "/outputs", s.outputs)
	s.routeStack("POST", "/import", s.importStack)
	s.routeStack("GET", "/updates", s.history)
	s.routeStack("GET", "/updates/latest", s.lastConfig)
	s.routeRefused("GET", "/export/{version}", func() error { return protocol.NoHistory("stack export --version") })
	s.routeStack("POST", "/rename", s.rename)
	// The CLI uses these for a stack whose secrets Pulumi Cloud encrypts. plunge has no key of its own to offer.
	for _, path := range []string{"/encrypt", "/decrypt", "/batch-encrypt", "/batch-decrypt"} {
		s.routeRefused("POST", path, secrecy.RefusePulumiCloudSecrets)
	}
}

// routeStack serves a path under that of a stack, and gives handle the stack's name once it has been checked.
func (s *server) routeStack(method, path string, handle func(*http.Request, records.Stack) (any, error)) {
	s.route(method+" "+projectPath+"/{stack}"+path, func(r *http.Request) (any, error) {
		stack, err := stackOf(r, r.PathValue("stack"))
		if err != nil {
			return nil, err
		}
		return handle(r, stack)
	})
}

// routeRefused answers each request for a path under that of a stack with the error that refuse returns.
func (s *server) routeRefused(method, path string, refuse func() error) {
	s.routeStack(method, path, func(*http.Request, records.Stack) (any, error) { return nil, refuse() })
}

func (s *server) listStacks(r *http.Request) (any, error) {
	query := r.URL.Query()
	var response apitype.ListStacksResponse
	if organization := query.Get("organization"); organization != "" && organization != diy.Organization {
		return response, nil
	}
	summaries, err := s.session.List(r.Context(), query.Get("project"))
	for _, summary := range summaries {
		if !matchesTagFilter(summary.Tags, query) {
			continue
		}
		listed := apitype.StackSummary{
			OrgName: diy.Organization, ProjectName: summary.Stack.Project, StackName: summary.Stack.Name,
			ResourceCount: &summary.Resources,
		}
		if !summary.Updated.IsZero() {
			listed.LastUpdate = new(summary.Updated.Unix())
		}
		response.Stacks = append(response.Stacks, listed)
	}
	return response, err
}

// matchesTagFilter reports whether a stack passes the filter of `stack ls --tag`, which may give a tag's name, its value
// or both. Every stack passes if there is no filter.
func matchesTagFilter(tags stacks.Tags, query url.Values) bool {
	for name, value := range tags {
		if (!query.Has("tagName") || name == query.Get("tagName")) && (!query.Has("tagValue") || value == query.Get("tagValue")) {
			return true
		}
	}
	return !query.Has("tagName") && !query.Has("tagValue")
}

// projectExists answers `pulumi new`. A project exists as long as it has a stack.
func (s *server) projectExists(r *http.Request) (any, error) {
	summaries, err := s.session.Stacks.List(r.Context(), r.PathValue("project"))
	if err == nil && len(summaries) == 0 {
		err = stacks.ErrNotFound
	}
	return nil, err
}

// createStack answers `stack init`. The CLI sends an initial state only to name the secrets provider, so nothing else of
// it is kept. The request's tags are ignored, as in a DIY backend.
func (s *server) createStack(r *http.Request) (any, error) {
	request, err := decode[apitype.CreateStackRequest](r)
	if err != nil {
		return nil, err
	}
	stack, err := stackOf(r, request.StackName)
	if err != nil {
		return nil, err
	}
	if len(request.Teams) > 0 || request.Config != nil || request.CreateManagedEnvironment {
		return nil, statusError{http.StatusBadRequest, "teams and remote configuration are features of Pulumi Cloud"}
	}
	initial := &records.Snapshot{}
	if request.State != nil {
		if initial, err = records.ParseDeployment(*request.State); err != nil {
			return nil, err
		}
	}
	return apitype.CreateStackResponse{}, s.reportCommand(stack, "init", s.session.Stacks.CreateStack(r.Context(), stack, initial.Secrets))
}

func (s *server) getStack(r *http.Request, stack records.Stack) (any, error) {
	if s.session.Stacks.ExportsEarlierState() {
		// This is `stack export --at`, which also works for a stack that has since been removed. The request for the
		// export follows, and fails if the stack did not exist at that time.
		return describeStack(stack, nil), nil
	}
	if view, err := s.session.OutputsOnly(r.Context(), stack); err != nil {
		return nil, err
	} else if view != nil {
		_, err := view.ReadHeader(r.Context(), stack)
		return describeStack(stack, nil), err
	}
	tags, err := s.session.Store.Describe(r.Context(), stack)
	return describeStack(stack, tags), err
}

// outputs answers `stack output` and a StackReference.
func (s *server) outputs(r *http.Request, stack records.Stack) (any, error) {
	if view, err := s.session.OutputsOnly(r.Context(), stack); err != nil {
		return nil, err
	} else if view != nil {
		return stackops.New(view).OnlyOutputs(r.Context(), stack)
	}
	return s.session.Stacks.Outputs(r.Context(), stack)
}

func describeStack(stack records.Stack, tags stacks.Tags) apitype.Stack {
	return apitype.Stack{
		OrgName: diy.Organization, ProjectName: stack.Project, StackName: tokens.QName(stack.Name),
		Tags: tags,
	}
}

func (s *server) setTags(r *http.Request, stack records.Stack) (any, error) {
	tags, err := decode[stacks.Tags](r)
	if err != nil {
		return nil, err
	}
	return nil, s.reportCommand(stack, "tag", s.session.Store.SetTags(r.Context(), stack, tags))
}

func (s *server) rename(r *http.Request, stack records.Stack) (any, error) {
	request, err := decode[apitype.StackRenameRequest](r)
	if err != nil {
		return nil, err
	}
	renamed := records.Stack{Project: cmp.Or(request.NewProject, stack.Project), Name: cmp.Or(request.NewName, stack.Name)}
	return nil, s.reportCommand(stack, "rename", s.session.Stacks.Rename(r.Context(), stack, renamed))
}

// export returns a stack's state: the present one, or for `stack export --at` an earlier one.
func (s *server) export(r *http.Request, stack records.Stack) (any, error) {
	export := s.session.Stacks.Export
	if s.session.Stacks.ExportsEarlierState() {
		export = s.session.Stacks.ExportEarlier
	}
	snapshot, err := export(r.Context(), stack)
	if err != nil {
		return nil, err
	}
	return snapshot.Versioned(), nil
}

// importStack takes a whole state, from `stack import` or from a command that edits the state, such as `state delete`.
func (s *server) importStack(r *http.Request, stack records.Stack) (any, error) {
	deployment, err := decode[apitype.UntypedDeployment](r)
	if err != nil {
		return nil, err
	}
	snapshot, err := records.ParseDeployment(deployment)
	if err != nil {
		return nil, err
	}
	return apitype.ImportStackResponse{UpdateID: importUpdateID}, s.reportCommand(stack, "import", s.session.Stacks.Import(r.Context(), stack, snapshot))
}

// history answers `stack history` for the Automation API, which also runs it after each update. On the command line it is refused,
// except for the stack's last update in this job.
func (s *server) history(r *http.Request, stack records.Stack) (any, error) {
	// A number that is missing or cannot be read asks for the first page, and for a page of any size.
	page, _ := strconv.Atoi(r.URL.Query().Get("page"))
	size, _ := strconv.Atoi(r.URL.Query().Get("pageSize"))
	page, size = min(max(page, 1), math.MaxInt16), min(max(size, 0), math.MaxInt16)
	var updates []apitype.UpdateInfo
	own, isAutomation := s.session.Runs.LastUpdate(stack), s.session.Store.Settings.IsAutomation
	if own == nil && !isAutomation {
		return nil, protocol.NoHistory("stack history")
	}
	if isAutomation && (own == nil || page*size != 1) {
		var err error
		if updates, err = s.session.Stacks.Updates(r.Context(), stack, page*size); err != nil {
			return nil, err
		}
	}
	if own != nil && !slices.ContainsFunc(updates, func(logged apitype.UpdateInfo) bool {
		return logged.StartTime > own.StartTime || logged.StartTime == own.StartTime && logged.Version == own.Version
	}) {
		updates = slices.Insert(updates, 0, *own)
	}
	size = cmp.Or(size, len(updates))
	return apitype.GetHistoryResponse{Updates: updates[min(len(updates), (page-1)*size):min(len(updates), page*size)]}, nil
}

type latestUpdate struct {
	Info apitype.UpdateInfo `json:"info"`
}

// lastConfig returns the configuration of a stack's last update, as `config refresh` needs.
func (s *server) lastConfig(r *http.Request, stack records.Stack) (any, error) {
	config, err := s.session.Stacks.LastConfig(r.Context(), stack)
	return latestUpdate{Info: apitype.UpdateInfo{Config: config}}, err
}
