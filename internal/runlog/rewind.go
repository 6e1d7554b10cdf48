package runlog

import (
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/records"
)

// This file chooses, from the contents that records have had, those of one point. It makes no request.

// Kept is one content of a record, with the secrets provider that its secrets are encrypted with.
type Kept struct {
	*records.Record
	Secrets *apitype.SecretsProvidersV1
}

// State has the content of each of a stack's records, by its key.
type State map[string]Kept

// Editions returns the edition of each record.
func (s State) Editions() Editions {
	editions := make(Editions, len(s))
	for key, kept := range s {
		editions[key] = kept.Edition
	}
	return editions
}

// Records lists the state's records.
func (s State) Records() (all []*records.Record) {
	for _, kept := range s {
		all = append(all, kept.Record)
	}
	return all
}

// savedBy is an entry with all the records that its run has saved.
type savedBy struct {
	*Entry
	records []Kept
}

// rewind returns the state that the stack had before some runs, which are given oldest first, and must include all runs since.
//
// A record that none of them has written is as it is now. Any other has the content that the first of them replaced, or none if
// that run created it. A run that has not ended may have saved a content that was out of date already, so those come last.
func rewind(stack records.Stack, now State, undone []savedBy) State {
	isUndone := map[string]bool{}
	for _, run := range undone {
		isUndone[run.ID] = true
	}
	then := State{}
	offer := func(key string, kept Kept) {
		if _, chosen := then[key]; !chosen && !isUndone[writerOf(kept.Edition)] {
			then[key] = kept
		}
	}
	for key, kept := range now {
		offer(key, kept)
	}
	for _, hasEnded := range []bool{true, false} {
		for _, run := range undone {
			for _, kept := range run.records {
				if run.HasEnded() == hasEnded {
					offer(kept.KeyIn(stack), kept)
				}
			}
		}
	}
	return then
}

// pairsOf works out what a run that has not ended has changed so far, from the present state and the runs after it.
func pairsOf(stack records.Stack, run savedBy, now State, later []savedBy) map[string]Pair {
	pairs, outlived := map[string]Pair{}, map[version]bool{}
	see := func(key string, kept Kept) {
		if outlived[version{key, kept.Edition}] = true; writerOf(kept.Edition) == run.ID && pairs[key].New == nil {
			pairs[key] = Pair{New: kept.Record}
		}
	}
	for key, kept := range now {
		see(key, kept)
	}
	for _, other := range later {
		for _, kept := range other.records {
			see(kept.KeyIn(stack), kept)
		}
	}
	for _, kept := range run.records {
		if key := kept.KeyIn(stack); !outlived[version{key, kept.Edition}] && pairs[key].Old == nil {
			pairs[key] = Pair{Old: kept.Record, New: pairs[key].New}
		}
	}
	return pairs
}
