package stackops

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// replacementSecrets finds what a damaged `secrets` record held, and says where. whole are the stack's other records.
func (c *Commands) replacementSecrets(
	ctx context.Context, name records.Stack, checkpoint *diy.Checkpoint, whole []*records.Record,
) (_ *apitype.SecretsProvidersV1, source string, _ error) {
	// plunge wrote this copy from the record itself.
	if stacks.HasCopyOfKey(checkpoint) {
		return checkpoint.Snapshot.Secrets, "the checkpoint's copy", nil
	}
	ciphertexts := secrecy.CiphertextsIn(whole)
	secrets, err := c.store.SecretsFromStackFile(ctx, name, ciphertexts)
	if len(ciphertexts) == 0 {
		return secrets, "the stack's configuration file, or with a new key; the records hold no secret", err
	}
	return secrets, "the stack's configuration file, whose key decrypts the stored secrets", err
}
