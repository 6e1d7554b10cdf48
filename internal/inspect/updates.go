package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/runlog"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// This file tells the CLI of a stack's past updates, for the Automation API and for `config refresh`.

// LastConfig returns the configuration of a stack's last update. It fails with [stacks.ErrNotFound] if none is stored.
func (c *Inspector) LastConfig(ctx context.Context, name records.Stack) (map[string]apitype.ConfigValue, error) {
	record, err := c.store.ReadRecord(ctx, name, records.KindConfig, "")
	if err != nil {
		return nil, err
	}
	if record == nil {
		return nil, fmt.Errorf("an update of stack %s: %w", name, stacks.ErrNotFound)
	}
	if len(record.Ciphertexts()) == 0 {
		return record.Config, nil
	}
	secrets, err := c.store.ReadRecord(ctx, name, records.KindSecrets, "")
	return cmp.Or(secrets, &records.Record{}).KeyChange.Apply(record).Config, err
}

// Updates returns a stack's last updates, newest first: count of them, or all if that is 0. They include those under its former
// name, and those of stock Pulumi. Only the newest has its configuration.
func (c *Inspector) Updates(ctx context.Context, name records.Stack, count int) (updates []apitype.UpdateInfo, _ error) {
	visited := map[records.Stack]bool{}
	for from := &name; from != nil && !visited[*from] && c.store.Serves(*from); {
		visited[*from] = true
		var err error
		if updates, from, err = c.addUpdates(ctx, *from, updates, count, len(visited) > 1); err != nil {
			return nil, err
		}
	}
	if len(updates) == 0 {
		return nil, nil
	}
	config, err := c.LastConfig(ctx, name)
	if updates[0].Config = config; errors.Is(err, stacks.ErrNotFound) {
		err = nil
	}
	return updates, err
}

// addUpdates adds the updates under one name, back to the stack's creation. If it got that name by a rename, it also returns the
// one before. isFormerName is set if this name has been given up, and may have been taken by another stack since.
func (c *Inspector) addUpdates(
	ctx context.Context, name records.Stack, updates []apitype.UpdateInfo, count int, isFormerName bool,
) (_ []apitype.UpdateInfo, former *records.Stack, _ error) {
	for past, err := range c.pastRuns(ctx, name, min(cmp.Or(count, 32), 32)) {
		switch entry := past.entry; {
		case err != nil:
			return nil, nil, err
		case isFormerName:
			isFormerName = entry == nil || entry.RenamedTo == nil
		case entry == nil:
			stock := past.stock
			updates = append(updates, apitype.UpdateInfo{
				Kind: stock.Kind, StartTime: stock.StartTime, EndTime: stock.EndTime, Message: stock.Message, Environment: stock.Environment,
				Result: stock.Result, ResourceChanges: stock.ResourceChanges,
			})
		case entry.Update != nil:
			updates = append(updates, infoOf(entry))
		case entry.RenamedFrom != nil || entry.Kind == KindInit:
			return updates, entry.RenamedFrom, nil
		}
		if len(updates) == count && count > 0 {
			break
		}
	}
	return updates, nil, nil
}

func infoOf(entry *runlog.Entry) apitype.UpdateInfo {
	info := apitype.UpdateInfo{
		Kind: apitype.UpdateKind(entry.Kind), StartTime: entry.Started.Unix(), EndTime: cmp.Or(entry.Ended, entry.Started).Unix(),
		Message: entry.Message, Environment: entry.Update.Environment, Result: apitype.FailedResult, Version: entry.Number,
		ResourceChanges: entry.Update.ResourceChanges,
	}
	if entry.Result == runlog.Succeeded {
		info.Result = apitype.SucceededResult
	}
	return info
}
