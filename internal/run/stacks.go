package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"golang.org/x/sync/errgroup"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// Tags are a stack's tags.
type Tags = map[apitype.StackTagName]string

// Summary is one line of a list of stacks.
type Summary struct {
	Stack     records.Stack
	Tags      Tags
	Updated   time.Time
	Resources int
}

// Stacks lists the stacks of one project, or of all if project is empty.
func (s *Session) Stacks(ctx context.Context, project string) ([]Summary, error) {
	names, err := s.backend.Stacks(ctx, project)
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name records.Stack) bool { return !s.overseer.Serves(name) })
	summaries := make([]Summary, len(names))
	var group errgroup.Group
	group.SetLimit(stacksAtOnce)
	for i, name := range names {
		group.Go(func() (err error) {
			if summaries[i], err = s.summarize(ctx, name); err != nil {
				// One stack's damage should not hide the others.
				s.warn("stack %s: %v", name, err)
			}
			return nil
		})
	}
	return summaries, group.Wait()
}

// stacksAtOnce is how many stacks a listing reads together. Each takes several trips to the store.
const stacksAtOnce = 16

func (s *Session) summarize(ctx context.Context, name records.Stack) (Summary, error) {
	summary := Summary{Stack: name}
	checkpoint, _, err := s.readCheckpoint(ctx, name)
	if err != nil {
		return summary, err
	}
	if checkpoint != nil {
		summary.Updated, summary.Resources = checkpoint.Snapshot.Manifest.Time, len(checkpoint.Snapshot.Resources)
	}
	if checkpoint == nil || checkpoint.Ours {
		if summary.Resources, err = claims.CountResources(ctx, s.backend.Records(), name); err != nil {
			return summary, err
		}
	}
	summary.Tags, err = s.readTags(ctx, name)
	return summary, err
}

// SetTags replaces a stack's tags.
func (s *Session) SetTags(ctx context.Context, name records.Stack, tags Tags) error {
	if _, err := s.readHeader(ctx, name); err != nil {
		return err
	}
	s.cachedHeaders.delete(name)
	return s.backend.SetTags(ctx, name, tags)
}

// CreateStack makes an empty stack. If secrets is nil, it gets the default provider, a passphrase.
func (s *Session) CreateStack(ctx context.Context, name records.Stack, secrets *apitype.SecretsProvidersV1) error {
	exists := fmt.Errorf("stack %s %w", name, ErrExists)
	if _, err := s.readHeader(ctx, name); err == nil {
		return exists
	} else if !errors.Is(err, ErrNotFound) {
		return err
	}
	if secrets == nil {
		made, err := s.agent.NewSecrets(ctx, name)
		if err != nil {
			return err
		}
		secrets = &made
	}
	if !secrecy.HasKey(secrets) {
		return ServiceSecrets()
	}
	// The checkpoint goes first: of two that create the stack, it picks the one whose secrets stand.
	err := s.backend.Publish(ctx, name, nil, &records.Snapshot{Manifest: s.manifest(), Secrets: secrets})
	if errors.Is(err, stores.ErrConflict) {
		return exists
	}
	if err != nil {
		return err
	}
	o, err := s.open(ctx, name)
	if err != nil {
		return err
	}
	return o.takeFromStock(ctx)
}

// RemoveStack removes a stack's records and its DIY files. It calls no provider.
func (s *Session) RemoveStack(ctx context.Context, name records.Stack, force bool) error {
	o, err := s.openWithoutKey(ctx, name)
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	defer o.ledger.Release(ctx)
	o.ledger.RespectHold()
	if err := o.takeExclusive(ctx); err != nil {
		return err
	}
	if !force && o.holdsStates() {
		return ErrHasResources
	}
	if err := o.checkRecordsAreHere(ctx); !force && err != nil {
		return err
	}
	if err := o.checkNoOpenCreates("stack rm", func(records.Operation) bool { return true }); !force && err != nil {
		return err
	}
	for _, operation := range o.ledger.OpenCreates() {
		s.warn("the create of %s was interrupted, and may have made an object. Look for one: the removed stack no longer tells of it.", operation.Resource.URN)
	}
	return o.remove(ctx)
}

// takeExclusive makes sure that the stack is ours, and that no other run is on it or can start.
func (o *openStack) takeExclusive(ctx context.Context) error {
	if err := o.checkOurs(); err != nil {
		return err
	}
	if err := o.ledger.Exclusive(ctx); err != nil {
		return err
	}
	if err := o.clearDamagedCheckpoint(ctx); err != nil {
		return err
	}
	return o.checkOurs()
}

// remove takes out the secrets last, so a removal that is cut short leaves a stack that opens.
func (o *openStack) remove(ctx context.Context) error {
	if err := o.removeRecords(ctx, stateKinds...); err != nil {
		return err
	}
	if err := o.removeRecords(ctx, records.KindHandover); err != nil {
		return err
	}
	if err := o.session.backend.Remove(ctx, o.name); err != nil {
		return err
	}
	return o.removeRecords(ctx, records.KindSecrets)
}

// stateKinds are the kinds of record that hold what is in a stack.
var stateKinds = []records.Kind{
	records.KindResource, records.KindOutput, records.KindSnippet, records.KindExtension, records.KindSnapshot, records.KindConfig,
}

func (o *openStack) removeRecords(ctx context.Context, kinds ...records.Kind) error {
	o.stageAll(nil, kinds...)
	return o.ledger.Commit(ctx)
}

// Export returns a stack's state.
func (s *Session) Export(ctx context.Context, name records.Stack) (*records.Snapshot, error) {
	o, err := s.open(ctx, name)
	if err != nil {
		return nil, err
	}
	snapshot, err := o.snapshot()
	if s.settings.Repairing && refusal.Is(err, refusal.MissingReference) {
		s.warn("%v", err)
		if s.settings.HidesLostParents {
			o.hideLostParents(snapshot)
		}
	} else if err != nil {
		return nil, err
	}
	s.mu.Lock()
	s.exported[name] = o
	s.mu.Unlock()
	if o.secrets == nil && o.keptByStock() {
		return snapshot, nil
	}
	if o.secrets == nil {
		// Without one in the state, the CLI would take the service for the stack's secrets provider.
		secrets, err := s.agent.NewSecrets(ctx, name)
		o.secrets, o.keys.secrets, snapshot.Secrets = &secrets, &secrets, &secrets
		return snapshot, err
	}
	return snapshot, s.agent.StackOpened(ctx, name, *o.secrets)
}

// LastConfig returns the configuration of a stack's last update.
func (s *Session) LastConfig(ctx context.Context, name records.Stack) (map[string]apitype.ConfigValue, error) {
	record, err := claims.ReadOne(ctx, s.backend.Records(), name, name.Key(records.KindConfig, ""))
	if err != nil {
		return nil, err
	}
	if record == nil {
		return nil, fmt.Errorf("an update of stack %s: %w", name, ErrNotFound)
	}
	return record.Config, nil
}
