package stackops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/records"
)

// SetAside carries out `plunge stack set-aside`. It moves each file that cannot be read as a record out of a stack's
// records, to another place in the store, and returns the list of them. It does not open the stack, since the damage
// prevents that.
//
// If the request confirms nothing, the files are only listed. To move them, call it again with that list as Confirmed.
func (c *Commands) SetAside(ctx context.Context, request protocol.AsideRequest) ([]protocol.Damage, error) {
	name := request.Stack
	if err := cmp.Or(name.Check(), c.store.CheckServed(name)); err != nil {
		return nil, err
	}
	found, err := claims.FindDamage(ctx, c.store.Backend.Records(), name, claims.Options{
		Runner: c.store.Settings.Runner, Notify: func(text string) { c.store.Report.Notify(ctx, text) },
	})
	if err != nil {
		return nil, err
	}
	if len(found.Damage) == 0 {
		// A stack that does not exist has no damage either. Report that, so that a misspelt name does not pass for a
		// healthy stack.
		_, err := c.store.ReadHeader(ctx, name)
		return nil, err
	}
	replacements, err := c.replacementsFor(ctx, name, found)
	if err != nil || len(request.Confirmed) == 0 {
		return found.Damage, err
	}
	// Aside is made of the file's key and a hash of its content, so comparing it shows whether these are the files that
	// the user saw.
	if !slices.EqualFunc(found.Damage, request.Confirmed, func(a, b protocol.Damage) bool { return a.Aside == b.Aside }) {
		return nil, errors.New("the damaged keys have changed since they were shown, so nothing was moved; run the command again")
	}
	if err = found.SetAside(ctx, replacements); err == nil {
		c.store.NoteInLog(ctx, name, "stack set-aside", fmt.Sprintf("damaged files set aside: %d", len(found.Damage)))
	}
	return found.Damage, err
}

// replacementsFor returns, by key, new records to take the place of a damaged `secrets` or `handover` record. Without
// the first the secrets could not be decrypted, and without the second a run could use a stack that is half moved. It
// also sets Then in their entries in found, to tell the user what will happen.
func (c *Commands) replacementsFor(ctx context.Context, name records.Stack, found *claims.DamageReport) (map[string]*records.Record, error) {
	secretsKey, handoverKey := name.Key(records.KindSecrets, ""), name.Key(records.KindHandover, "")
	replacements := map[string]*records.Record{}
	for i := range found.Damage {
		damage := &found.Damage[i]
		if damage.Key != secretsKey && damage.Key != handoverKey {
			continue
		}
		checkpoint, err := c.store.Backend.Checkpoint(ctx, name)
		if damage.Key == secretsKey {
			// err is ignored here: without the checkpoint, the secrets provider can still be taken from Pulumi.<stack>.yaml.
			secrets, source, err := c.replacementSecrets(ctx, name, checkpoint, found.Readable)
			if err != nil {
				return nil, err
			}
			replacements[secretsKey] = &records.Record{Kind: records.KindSecrets, Secrets: secrets}
			damage.Then = "it is written again, from " + source
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("%w; only that file tells how far the move of stack %s had got, so restore it first", err, name)
		}
		move, err := c.inferUnfinishedMove(ctx, name, checkpoint, found.Readable)
		if err != nil {
			return nil, err
		}
		if damage.Then = "nothing takes its place, since no move of the stack is left to finish"; move != nil {
			replacements[handoverKey] = move.Record()
			damage.Then = "it is written again, and keeps runs off the stack until you finish its move with: " + move.Command
		}
	}
	return replacements, nil
}
