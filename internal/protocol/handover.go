package protocol

import "github.com/plunge-iac/plunge/records"

// HandoverRequest is the request of `plunge stack adopt`, which turns stock Pulumi's checkpoint of a stack into
// records, and of `plunge stack eject`, which turns the records back into a checkpoint. An ejection reads only Stack
// and DryRun.
type HandoverRequest struct {
	// Stack may be empty if File is set.
	Stack records.Stack `json:"stack"`
	// File is the output of `pulumi stack export`, to adopt in place of the stack's checkpoint. FileName is its name,
	// for messages.
	File     []byte `json:"file,omitempty"`
	FileName string `json:"fileName,omitempty"`
	// KeepRecords is for a stack that has both records and a checkpoint that stock Pulumi wrote. The records stay the
	// stack's state, and the checkpoint is only backed up.
	KeepRecords bool `json:"keepRecords,omitempty"`
	// DryRun asks for the [Handover] and changes nothing.
	DryRun bool `json:"dryRun,omitempty"`
	// Confirmed, if set, is the [Handover.Digest] of the dry run that the user agreed to. The adoption is refused if
	// the checkpoint or the file has changed since.
	Confirmed string `json:"confirmed,omitempty"`
}

// Handover summarises, for the user, what an adoption or an ejection would do or has done.
type Handover struct {
	Stack records.Stack `json:"stack"`
	// From and To say where the state comes from and where it goes. Each is a checkpoint's key in the store, a file's
	// name, or the word "records".
	From string `json:"from"`
	To   string `json:"to"`
	// Backup is the key at which an adoption keeps a copy of stock Pulumi's checkpoint.
	Backup    string `json:"backup,omitempty"`
	Resources int    `json:"resources"`
	// EncryptedSecrets counts the state's secrets that are encrypted already, and keep their ciphertext. PlaintextSecrets counts those
	// that are in plain text, which the adoption encrypts.
	EncryptedSecrets int `json:"secrets"`
	PlaintextSecrets int `json:"encrypted"`
	// Unrecorded lists, for [HandoverRequest.KeepRecords], the objects that are in stock Pulumi's checkpoint but not in
	// the records, and that the stack therefore will not manage.
	Unrecorded []ObjectID `json:"unrecorded,omitempty"`
	// AlreadyDone is set if there is nothing to do.
	AlreadyDone bool `json:"alreadyDone"`
	// Digest is a hash of the checkpoint or the file that an adoption has read. See [HandoverRequest.Confirmed].
	Digest string `json:"digest,omitempty"`
}

// ObjectID identifies an object in the cloud, by its resource's URN and the ID that its provider gave it.
type ObjectID struct {
	URN string `json:"urn"`
	ID  string `json:"id"`
}
