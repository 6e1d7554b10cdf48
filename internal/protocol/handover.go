package protocol

import "github.com/plunge-iac/plunge/records"

// HandoverRequest asks for an adoption or an ejection.
type HandoverRequest struct {
	// Stack may be empty if File is set.
	Stack records.Stack `json:"stack"`
	// File is an export to adopt in place of the stack's checkpoint, and FileName its name.
	File     []byte `json:"file,omitempty"`
	FileName string `json:"fileName,omitempty"`
	// KeepRecords asks an adoption to go on from the stack's records, and only back up stock Pulumi's checkpoint.
	KeepRecords bool `json:"keepRecords,omitempty"`
	// DryRun only says what would be done. Confirmed, if set, is the Digest of what the user has seen.
	DryRun    bool   `json:"dryRun,omitempty"`
	Confirmed string `json:"confirmed,omitempty"`
}

// Handover says what an adoption or an ejection does.
type Handover struct {
	Stack records.Stack `json:"stack"`
	// From and To are a key in the store, a file's name, or "records".
	From      string `json:"from"`
	To        string `json:"to"`
	Backup    string `json:"backup,omitempty"`
	Resources int    `json:"resources"`
	// Secrets counts those that keep their ciphertext; Encrypted, those that came in the clear.
	Secrets   int `json:"secrets"`
	Encrypted int `json:"encrypted"`
	// Unrecorded lists, for KeepRecords, the objects that only stock Pulumi's checkpoint holds.
	Unrecorded []ObjectID `json:"unrecorded,omitempty"`
	// AlreadyDone is set if there is nothing to do.
	AlreadyDone bool   `json:"alreadyDone"`
	Digest      string `json:"digest,omitempty"`
}

// ObjectID names one object of a state.
type ObjectID struct {
	URN string `json:"urn"`
	ID  string `json:"id"`
}
