// Package intercept answers the engine's calls to providers. Each method of [Provider] is one hook: it gets the engine's request, and a
// function that passes a request on to the real provider.
//
//	CheckConfig  refuses settings that would hide a marker
//	Check        adds the markers, and proposes a stable name
//	Diff         sees that new markers arrive by an update, and that drift is undone
//	Create       binds an object that exists, or refuses to take another owner's
//	Read         keeps the markers that it sees, and vets an import
//	Update       refuses to write over another owner's markers
//	Delete       passes on only what has been vetted
//
// The hooks tell each other, and the journal, what they have learned through the step's row in package steps. The package must not know
// the journal or how calls arrive, and never changes a record.
package intercept

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/refresh"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/released"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/internal/vetting"
)

// Interceptor has the hooks for one command's providers. It is safe for concurrent use.
type Interceptor struct {
	store     *stacks.Store
	providers *provider.Set
	running   atomic.Pointer[Update]
}

// New returns an interceptor with no update running. Until one is, its hooks refuse every change.
func New(store *stacks.Store, providers *provider.Set) *Interceptor {
	return &Interceptor{store: store, providers: providers}
}

// Update is what the hooks use of the update that is running.
type Update struct {
	*steps.Update
	Refresh  *refresh.Refresher
	Deletes  *vetting.Final
	Released *released.Cleaner
	// Busy notes that the engine is calling a provider, until done is called.
	Busy func() (done func())

	secretsIncluded sync.Once
}

// Begin has the hooks work for an update.
func (i *Interceptor) Begin(u *Update) { i.running.Store(u) }

// End undoes [Interceptor.Begin], unless another update has begun since.
func (i *Interceptor) End(u *Update) { i.running.CompareAndSwap(u, nil) }

// Provider is the hooks for one provider instance.
type Provider struct {
	Instance    *provider.Instance
	interceptor *Interceptor
}

// NewProvider returns the hooks for a provider process that the engine has started.
func (i *Interceptor) NewProvider(plugin provider.Plugin) *Provider {
	return &Provider{Instance: i.providers.New(plugin), interceptor: i}
}

// running returns the update that has begun and not completed, or nil.
func (p *Provider) running() *Update { return p.interceptor.running.Load() }

// Busy notes that the engine is calling the provider, and so has not stalled, until done is called.
func (p *Provider) Busy() (done func()) {
	if u := p.running(); u != nil {
		return u.Busy()
	}
	return func() {}
}

// ErrUpdateStopped is what the CLI prints for each step that it goes on to try after plunge has failed the update. The cause is printed
// once, at the end.
var ErrUpdateStopped = errors.New("plunge has stopped this update; the cause follows when it ends")

// admit comes first in each call that can change an object. It refuses a change outside any update, fails a step that the journal
// has stopped, and keeps any other waiting until the default refresh has read the provider's objects.
func (p *Provider) admit(ctx context.Context, u *Update, urn string, isPreview bool) error {
	switch {
	case (u == nil || u.Command.IsPreview) && isPreview:
		return nil
	case u == nil || u.Command.IsPreview:
		return refusal.New(refusal.UnsupportedOnRecords, "a provider was asked for a change outside any update").About(urn).
			WithFix("plunge records and vets each change. Make it with `plunge up`, or with stock Pulumi.")
	case u.Table.Row(resource.URN(urn)).IsStopped:
		return status.Error(codes.FailedPrecondition, ErrUpdateStopped.Error())
	}
	return u.Refresh.AwaitProvider(ctx, p.Instance)
}

// toEngine returns what the engine is to hear of a hook's error, which may be nil. Of a refusal that is only the headline, since the job
// prints the whole once the CLI has ended. A refusal also fails the update, even if the engine goes on past the failed step.
func (p *Provider) toEngine(err error) error {
	refused, ok := errors.AsType[*refusal.Error](err)
	if !ok {
		return err
	}
	_ = p.interceptor.store.Report.Fail(refused)
	if u := p.running(); u != nil {
		u.Refused.CompareAndSwap(nil, refused)
	}
	return status.Error(codes.PermissionDenied, refused.Headline())
}
