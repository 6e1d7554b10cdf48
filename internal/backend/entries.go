package backend

import (
	"fmt"

	json "github.com/go-json-experiment/json/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/limits"
)

// journalBatch is the body of a request that sends journal entries.
type journalBatch struct {
	Entries []batchEntry `json:"entries"`
}

func (b journalBatch) entries() []*journal.Entry {
	entries := make([]*journal.Entry, len(b.Entries))
	for i := range b.Entries {
		entries[i] = &b.Entries[i].entry
	}
	return entries
}

// batchEntry is a journal entry whose decoding never fails the batch. The other entries may be the results of steps
// that have taken effect, and those must be stored even if this one cannot be read.
type batchEntry struct {
	entry journal.Entry
}

// UnmarshalJSON implements [json.Unmarshaler]. In place of returning an error it sets the entry's Problem, for which
// package run rejects the entry and fails the update.
//
// It also rejects the beginning of a step whose result might be too large to accept, since by then the object would
// exist with no record of it. A delete is exempt, so that a resource that is too large can still be removed.
func (b *batchEntry) UnmarshalJSON(data []byte) error {
	entry := &b.entry
	if err := json.Unmarshal(data, entry); err != nil {
		entry.Problem = fmt.Errorf("a journal entry cannot be read; upgrade plunge: %w", err)
	} else if entry.Begins() && entry.Operation.Type != apitype.OperationTypeDeleting && entry.Operation.Resource != nil {
		if err := limits.CheckStep(data); err != nil {
			entry.Problem = fmt.Errorf("%s is too large to record, so its step was not started: %w", entry.Operation.Resource.URN, err)
		}
	}
	return nil
}
