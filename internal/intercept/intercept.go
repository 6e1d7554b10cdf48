// Package intercept answers the calls that Pulumi's engine makes to providers, so that a stack marks the cloud objects that it creates,
// and changes no object that is another's. plunge stands between the engine and each provider process, and has a hook for each of these
// calls. A hook gets the engine's request, and next, which passes a request on to the real provider. It may call that once, several
// times or not at all.
//
//	CheckConfig  refuses provider settings that would hide or override a marker
//	Check        adds the markers to the inputs, and proposes a stable name
//	Diff         asks for an update if markers are to be written or drift undone, and picks the order of a replacement
//	Create       takes the resource's object if that exists already, and refuses to take another owner's
//	Read         notes the markers that it sees, and refuses the import of another owner's object
//	Update       refuses to write over another owner's markers
//	Delete       passes on only a delete that package vetting allows
//
// An "object" is the thing in the cloud that a Pulumi resource stands for. Its "markers" are tags or labels that name the stack and the
// resource that own it, and the store (the state backend) that has the stack. A provider package whose objects plunge marks, such as
// aws, is a "family". A resource's "record" is its entry in the store. An object that gets no markers is "record-owned": its record is
// the only proof that it is the stack's. A "stable name" follows from the resource's URN, where the provider would have made up a random
// one. The "default refresh" is plunge's own reading of the live objects during `up` and `preview`, which the engine learns of only
// through the answers to Diff.
//
// Check decides a resource's markers and name, and keeps that [marking.Plan] in the resource's row of the [steps.Table], which is in
// memory. The later hooks find it there. The rows are also how the hooks share what they know with package run, which takes in the
// engine's journal (its report of each step's beginning and result) and writes the records.
//
// The package must not know the journal or how calls reach plunge, and never changes a resource's record.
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
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/internal/vetting"
)

// Interceptor holds what the hooks of all the providers of one Pulumi command share: the store, and the update that is running. A
// command may run several updates in turn, as `up` does with its preview. It is safe for concurrent use.
type Interceptor struct {
	store     *stacks.Store
	providers *provider.Set
	running   atomic.Pointer[Update]
}

// New returns an interceptor with no update running. Until [Interceptor.Begin], its hooks refuse every real create, update and delete.
func New(store *stacks.Store, providers *provider.Set) *Interceptor {
	return &Interceptor{store: store, providers: providers}
}

// Update is one preview, up, refresh, destroy or import, with the helpers that the hooks need for it. It is not the Update call to a
// provider, whose hook is [Provider.Update].
type Update struct {
	*steps.Update
	// Refresh is the default refresh. It is set even if that is turned off.
	Refresh *refresh.Refresher
	// Final makes the last check before each delete and each binding.
	Final *vetting.Final
	// Busy notes that the engine is calling a provider, until done is called.
	Busy func() (done func())

	// secretsIncluded has the secrets of the stack's state and configuration added, once, to those that are masked in messages.
	secretsIncluded sync.Once
}

// Begin makes u the update that every later call to a provider belongs to.
func (i *Interceptor) Begin(u *Update) { i.running.Store(u) }

// End undoes [Interceptor.Begin], unless another update has begun since.
func (i *Interceptor) End(u *Update) { i.running.CompareAndSwap(u, nil) }

// Provider has the hooks for one provider process, as its methods.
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

// ErrUpdateStopped is what the engine is told of each step that it goes on to try, under --continue-on-error, after plunge has failed
// the update. The cause is printed once, at the end. A hook sends only its text, in a gRPC status, so [errors.Is] does not find it
// there.
var ErrUpdateStopped = errors.New("plunge has stopped this update; the cause follows when it ends")

// admit comes first in Create, Update and Delete, and returns nil if the call may go on. isPreview is the request's own flag. A real
// change is refused unless a real update is running, since nothing would record it. So u is not nil if a real change is admitted.
//
// admit also waits until the default refresh has read all of the provider's objects. The refresh then sees them as they were before the
// update, and a wrong account is noticed before anything is changed in it.
func (p *Provider) admit(ctx context.Context, u *Update, urn string, isPreview bool) error {
	switch {
	case (u == nil || u.Command.IsPreview) && isPreview:
		return nil
	case u == nil || u.Command.IsPreview:
		return refusal.New(refusal.UnsupportedOnRecords, "a provider was asked for a change outside any update").About(urn).
			WithFix("plunge has to record and check each change. Make it with `plunge up`, or with stock Pulumi.")
	case u.Table.Row(resource.URN(urn)).IsStopped:
		// plunge has failed this step's beginning without telling the engine, so the step has to fail here.
		return status.Error(codes.FailedPrecondition, ErrUpdateStopped.Error())
	}
	return u.Refresh.AwaitProvider(ctx, p.Instance)
}

// whileLeased wraps a call that changes an object, so that the run's lease is confirmed last of all before it. If the run has been paused
// for so long that its lease has expired, another may have taken over its records, and it must then change nothing.
func whileLeased[Request, Response any](u *Update, next provider.Call[Request, Response]) provider.Call[Request, Response] {
	return func(ctx context.Context, request *Request) (*Response, error) {
		if err := u.Stack.Ledger.Confirm(ctx); err != nil {
			return nil, err
		}
		return next(ctx, request)
	}
}

// toEngine returns the error that the engine is to get for err, which may be nil. Any error but a refusal of plunge's own is returned as
// it is. A refusal is noted, so that plunge prints it in full once the CLI has ended, and fails the update even if the engine goes on
// past the failed step. The engine gets only its first line.
func (p *Provider) toEngine(err error) error {
	refused, ok := errors.AsType[*refusal.Error](err)
	if !ok {
		return err
	}
	_ = p.interceptor.store.Report.NoteError(refused)
	if u := p.running(); u != nil {
		u.Refused.CompareAndSwap(nil, refused)
	}
	return status.Error(codes.PermissionDenied, refused.Headline())
}
