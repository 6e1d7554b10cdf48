package backend

import (
	"encoding/json"
	"fmt"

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

// batchEntry is decoded on its own, so that one entry which cannot be read does not cost the results beside it.
type batchEntry struct {
	entry journal.Entry
}

// UnmarshalJSON implements [json.Unmarshaler].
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
