package simulation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"

	"github.com/plunge-iac/plunge/e2e/simulation/engine"
	"github.com/plunge-iac/plunge/internal/intercept"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/run"
	"github.com/plunge-iac/plunge/internal/session"
	"github.com/plunge-iac/plunge/records"
)

// This file runs the commands that have an engine. It connects the model engine to a session as packages backend and host connect the CLI.

// runEngine is `up`, `preview`, `refresh` or `destroy`.
func (p *process) runEngine() error {
	settings := protocol.Settings{IndexWait: indexWait, Applies: p.verb != preview}
	if (p.verb == up || p.verb == preview) && !p.refreshes && !p.skipsDefaultRefresh {
		settings.Refresh = protocol.RefreshAll
	}
	var running atomic.Pointer[engine.Engine]
	s := p.newSession(settings, func(context.Context) {
		p.world.locked(func() { p.world.reach(branchGroup, "a stalled CLI is interrupted") })
		running.Load().Interrupt()
	})
	defer p.close(s)
	if _, err := s.Store.Describe(p.ctx, p.at.stack); err != nil {
		return err
	}
	if p.previews || p.verb == preview {
		if err := p.runOnce(s, true, &running); err != nil || p.verb == preview {
			return err
		}
		if err := p.wait(p.prompt); err != nil {
			return err
		}
	}
	return p.runOnce(s, false, &running)
}

// request returns the CLI's request to begin, and the engine's options.
func (p *process) request(isPreview bool) (request apitype.BeginUpdateRequest, options engine.Options) {
	options = engine.Options{
		IsPreview: isPreview, IsDestroy: p.verb == destroy, Refreshes: p.refreshes || p.verb == refresh, OnlyRefreshes: p.verb == refresh,
		ContinuesOnError: p.continuesOnError,
	}
	request.UpdateKind = map[verb]apitype.UpdateKind{
		up: apitype.UpdateUpdate, preview: apitype.PreviewUpdate, refresh: apitype.RefreshUpdate, destroy: apitype.DestroyUpdate,
	}[p.verb]
	request.JournalVersion, request.Program.Options.DryRun = journal.Version, isPreview
	flags := map[string]string{}
	if p.continuesOnError {
		flags["pulumi.flag.continue-on-error"] = "true"
	}
	if urn := p.program.urnOf(p.at.stack, p.target); urn != "" {
		flags["pulumi.flag.target"], options.Targets, options.WithDependents = "set", []resource.URN{urn}, true
	}
	request.Program.Metadata.Environment = flags
	return request, options
}

// runOnce is one preview or one update.
func (p *process) runOnce(s *session.Session, isPreview bool, running *atomic.Pointer[engine.Engine]) error {
	request, options := p.request(isPreview)
	update, base, err := s.Runs.Begin(p.ctx, p.at.stack, request)
	if err != nil {
		return err
	}
	p.world.locked(func() { p.beginsRun(isPreview) })
	if base.Secrets == nil {
		p.world.locked(func() { p.breaks("P3", "a run has begun on a stack that has been removed or renamed") })
		return update.Complete(p.ctx, apitype.UpdateStatusFailed)
	}
	host := &engineHost{process: p, session: s, update: update, secrets: *base.Secrets}
	e, err := engine.New(options, host, base)
	if err == nil {
		running.Store(e)
		err = e.Run(func() {
			p.program.run(e, p.at.stack, func(name string) {
				d := p.roll("register", name)
				_ = p.wait(d.upTo(10 * time.Millisecond))
			})
		})
	}
	update.Events(host.events)
	status := apitype.UpdateStatusSucceeded
	if err != nil {
		status = apitype.UpdateStatusFailed
	}
	if errors.Is(err, engine.ErrHung) {
		p.world.locked(func() {
			if !p.isKilled {
				p.breaks("P5", "the CLI hung, and plunge did not interrupt it")
			}
		})
	}
	return cmp.Or(update.Complete(p.ctx, status), err)
}

// engineHost is all that is around the engine in one preview or update.
type engineHost struct {
	*process
	session *session.Session
	update  *run.Run
	secrets apitype.SecretsProvidersV1

	mu     sync.Mutex
	events []apitype.EngineEvent
}

func (h *engineHost) Now() time.Time { return h.now().UTC() }

func (h *engineHost) Encrypt(plaintext string) string {
	ciphertext, _ := job{h.process}.Encrypt(h.ctx, h.secrets, plaintext)
	return ciphertext
}

func (h *engineHost) Decrypt(ciphertext string) (string, error) {
	return job{h.process}.Decrypt(h.ctx, h.secrets, ciphertext)
}

func (h *engineHost) Event(event apitype.EngineEvent) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.events = append(h.events, event)
}

func (h *engineHost) Journal(take func() []*journal.Entry) error {
	d := h.roll("journal", "")
	dead := h.wait(d.upTo([]time.Duration{time.Millisecond, 20 * time.Millisecond}[d.below(2)]))
	batch := take()
	if dead != nil {
		return dead
	}
	var results []fact
	h.world.locked(func() { results = h.trail.resultsIn(batch) })
	err := h.update.Journal(h.ctx, batch)
	// Under --continue-on-error a batch may have to be acknowledged although the run has failed. No further step is taken then.
	if err == nil && (!h.continuesOnError || h.update.Receipt().Stored) {
		h.world.locked(func() { h.checkDurable(results, "was acknowledged") })
	}
	if err == nil && h.isRacing && d.oneIn(20) {
		h.world.locked(func() { h.fault("batch that is sent again") })
		return h.update.Journal(h.ctx, batch)
	}
	return err
}

func (h *engineHost) CheckConfig(provider *records.State) error {
	return h.session.Interceptor.NewProvider(&plugin{process: h.process}).CheckConfig(provider.URN, engine.ForProvider(provider.Inputs))
}

func (h *engineHost) DiffConfig(old, next *records.State) (changes, replaces bool) {
	replaces = old.Inputs["profile"] != next.Inputs["profile"]
	return replaces || old.Inputs["token"] != next.Inputs["token"], replaces
}

func (h *engineHost) NewProviderID(resource.URN) resource.ID {
	d := h.roll("provider", "")
	return resource.ID(fmt.Sprintf("%s-%04x", h.name, d.below(1<<16)))
}

func (h *engineHost) Configure(provider *records.State) (engine.Provider, error) {
	wrapped := wrappedProvider{plugin: &plugin{process: h.process}}
	wrapped.hooks = h.session.Interceptor.NewProvider(wrapped.plugin)
	request := &rpc.ConfigureRequest{Urn: new(string(provider.URN)), Id: new(string(provider.ID)), Args: engine.ForConfigure(provider.Inputs)}
	_, err := wrapped.hooks.Configure(h.ctx, request, func(ctx context.Context, request *rpc.ConfigureRequest) (*rpc.ConfigureResponse, error) {
		return wrapped.plugin.Configure(ctx, request)
	})
	return wrapped, err
}

// wrappedProvider is a provider as the engine sees it, which is through plunge's hooks.
type wrappedProvider struct {
	plugin *plugin
	hooks  *intercept.Provider
}

func throughHook[Request, Response any, PRequest interface {
	*Request
	GetUrn() string
}](w wrappedProvider, hook intercept.Hook[Request, Response], request *Request,
	call func(context.Context, *Request, ...grpc.CallOption) (*Response, error),
) (*Response, error) {
	defer w.hooks.Busy()()
	next := func(ctx context.Context, request *Request) (*Response, error) { return call(ctx, request) }
	return intercept.WithHiddenMarkers[Request, Response, PRequest](hook)(w.hooks, w.plugin.ctx, request, next)
}

func (w wrappedProvider) Check(request *rpc.CheckRequest) (*rpc.CheckResponse, error) {
	return throughHook(w, (*intercept.Provider).Check, request, w.plugin.Check)
}

func (w wrappedProvider) Diff(request *rpc.DiffRequest) (*rpc.DiffResponse, error) {
	return throughHook(w, (*intercept.Provider).Diff, request, w.plugin.Diff)
}

func (w wrappedProvider) Read(request *rpc.ReadRequest) (*rpc.ReadResponse, error) {
	return throughHook(w, (*intercept.Provider).Read, request, w.plugin.Read)
}

func (w wrappedProvider) Update(request *rpc.UpdateRequest) (*rpc.UpdateResponse, error) {
	return throughHook(w, (*intercept.Provider).Update, request, w.plugin.Update)
}

func (w wrappedProvider) Delete(request *rpc.DeleteRequest) error {
	_, err := throughHook(w, (*intercept.Provider).Delete, request, w.plugin.Delete)
	return err
}

func (w wrappedProvider) Create(request *rpc.CreateRequest) (*rpc.CreateResponse, error) {
	p, proposed, reached := w.plugin, request.Properties.Fields["name"].GetStringValue(), false
	response, err := throughHook(w, (*intercept.Provider).Create, request,
		func(ctx context.Context, request *rpc.CreateRequest, _ ...grpc.CallOption) (*rpc.CreateResponse, error) {
			if reached = true; !request.Preview && request.Properties.Fields["name"].GetStringValue() != proposed {
				p.world.locked(func() { p.world.reach(branchGroup, "a create takes a successor name") })
			}
			return p.Create(ctx, request)
		})
	if err == nil && !reached {
		p.world.locked(func() { p.checkBind(resource.URN(request.Urn), response.Id) })
	}
	return response, err
}
