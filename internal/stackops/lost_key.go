package stackops

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// replacementSecrets finds the secrets provider that a damaged `secrets` record held. source tells the user where it
// was found. checkpoint may be nil, and readable are the stack's undamaged records.
func (c *Commands) replacementSecrets(
	ctx context.Context, name records.Stack, checkpoint *diy.Checkpoint, readable []*records.Record,
) (_ *apitype.SecretsProvidersV1, source string, _ error) {
	// The copy in plunge's own checkpoint is the same as the record was, so it need not be tried on the stored secrets.
	if stacks.HasCopyOfKey(checkpoint) {
		return checkpoint.Snapshot.Secrets, "the checkpoint's copy", nil
	}
	ciphertexts := secrecy.CiphertextsIn(readable)
	secrets, err := c.store.SecretsFromStackFile(ctx, name, ciphertexts)
	if len(ciphertexts) == 0 {
		return secrets, "the stack's configuration file, or with a new key; the records hold no secret", err
	}
	return secrets, "the stack's configuration file, whose key decrypts the stored secrets", err
}
