package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/pkg/v3/resource/edit"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/records"
)

// Rename moves a stack to another name. Its records list their former URNs, which the live markers name
// until the next update.
func (s *Session) Rename(ctx context.Context, from, to records.Stack) error {
	if err := cmp.Or(to.Check(), s.checkServed(to)); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	old, err := s.open(ctx, from)
	if err != nil {
		return err
	}
	defer old.ledger.Release(ctx)
	old.ledger.RespectHold()
	resume := renameCommand(from, to)
	resumes := func(o *openStack) bool { return o.handover() != nil && o.handover().Name == resume }
	if resumes(old) {
		err = old.ledger.Exclusive(ctx)
	} else {
		err = old.takeExclusive(ctx)
	}
	if err == nil && !resumes(old) {
		// Such an object has the old name in its markers, where no run of the renamed stack would look.
		err = old.checkNoOpenCreates("stack rename", isFoundByMarkers)
	}
	if err != nil {
		return err
	}

	h, err := s.readHeader(ctx, to)
	exists := err == nil
	if errors.Is(err, ErrNotFound) {
		h = &header{name: to}
	} else if err != nil {
		return err
	}
	if exists && !resumes(old) {
		return fmt.Errorf("stack %s %w", to, ErrExists)
	}
	h.secrets = old.secrets
	renamed, err := s.openAs(ctx, h)
	if err != nil {
		return err
	}
	// If the new stack is there and its handover is over, only the removal of the old one is left.
	if !exists || resumes(renamed) {
		if err := old.copyTo(ctx, renamed, resume); err != nil {
			return err
		}
	} else if !renamed.holdsAllOf(old) {
		return errors.Join(fmt.Errorf("stack %s %w", to, ErrExists), old.removeRecords(ctx, records.KindHandover))
	}
	return old.remove(ctx)
}

func renameCommand(from, to records.Stack) string {
	return fmt.Sprintf("plunge stack rename --stack %s %s", diy.QualifiedName(from), diy.QualifiedName(to))
}

// holdsAllOf tells a finished copy from a stack that someone has created under the name since.
func (o *openStack) holdsAllOf(old *openStack) bool {
	snapshot, _ := old.snapshot()
	formerly, err := renameStates(snapshot, old.name, o.name)
	for urn := range formerly {
		if o.recorded(urn) == nil {
			return false
		}
	}
	return err == nil
}

func (o *openStack) copyTo(ctx context.Context, renamed *openStack, resume string) error {
	backend := o.session.backend
	snapshot, err := o.snapshot()
	if err != nil {
		return err
	}
	formerly, err := renameStates(snapshot, o.name, renamed.name)
	if err != nil {
		return err
	}
	defer renamed.ledger.Release(ctx)
	tags, err := o.session.readTags(ctx, o.name)
	for _, step := range []func() error{
		func() error { return renamed.ledger.Exclusive(ctx) },
		func() error { return o.beginHandover(ctx, resume) },
		func() error { return renamed.beginHandover(ctx, resume) },
		func() error { return renamed.keepStockOff(ctx) },
		func() error { return backend.SetTags(ctx, renamed.name, tags) },
	} {
		if err == nil {
			err = step()
		}
	}
	if err != nil {
		return err
	}
	if config := o.ledger.Stored(o.name.Key(records.KindConfig, "")); config != nil {
		renamed.ledger.Stage(config.KeyIn(renamed.name), config)
	}
	return renamed.fill(ctx, resume, snapshot, func(urn resource.URN) *records.Record {
		record := *o.recorded(formerly[urn])
		ownership := *record.Ownership
		ownership.Formerly = lists.AppendNew([]resource.URN{record.URN}, ownership.Formerly...)
		record.Ownership = &ownership
		return &record
	}, renamed.checkpoint)
}

// renameStates gives a snapshot's states their URNs in another stack, and maps those to the ones they had.
func renameStates(snapshot *records.Snapshot, from, to records.Stack) (map[resource.URN]resource.URN, error) {
	// Pulumi renames in place, and a ledger's states are shared.
	deployment, err := snapshot.Deployment()
	if err != nil {
		return nil, err
	}
	own, err := records.ParseDeployment(deployment)
	if err != nil {
		return nil, err
	}
	*snapshot = *own
	states := snapshot.Resources
	for _, operation := range snapshot.Pending {
		states = append(states[:len(states):len(states)], operation.Resource)
	}
	var all apitype.DeploymentV3
	for _, state := range states {
		all.Resources = append(all.Resources, state.ResourceV3)
	}
	oldName, oldErr := tokens.ParseStackName(from.Name)
	newName, newErr := tokens.ParseStackName(to.Name)
	if err := errors.Join(oldErr, newErr); err != nil {
		return nil, err
	}
	options := edit.RenameStackOptions{OldName: oldName, OldProject: tokens.PackageName(from.Project)}
	if err := edit.RenameStack(&all, newName, tokens.PackageName(to.Project), options); err != nil {
		return nil, err
	}
	formerly, names := map[resource.URN]resource.URN{}, map[resource.URN]resource.URN{}
	for i, state := range states {
		formerly[all.Resources[i].URN], names[state.URN] = state.URN, all.Resources[i].URN
		state.ResourceV3 = all.Resources[i]
	}
	for i, snippet := range snapshot.Snippets {
		snapshot.Snippets[i] = snippet.Renamed(names)
	}
	return formerly, nil
}
