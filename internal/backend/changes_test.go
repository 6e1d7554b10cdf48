package backend

import (
	"errors"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/journal"
)

func TestEachStepThatStartsIsReportedOnce(t *testing.T) {
	type sent struct {
		entry        *journal.Entry
		acknowledged bool
	}
	create, done := sent{begin(1, creating, "a"), true}, sent{success(1, "a"), true}
	unreadable := success(1, "a")
	unreadable.Problem = errors.New("it cannot be read")
	one := func(operation string, result Result) []Change { return []Change{stepChange(operation, "a", result)} }
	for name, c := range map[string]struct {
		batches []sent
		want    []Change
	}{
		"a create":                   {[]sent{create, done}, one("create", Succeeded)},
		"an update":                  {[]sent{{begin(1, apitype.OperationTypeUpdating, "a"), true}, done}, one("update", Succeeded)},
		"a delete":                   {[]sent{{begin(1, deleting, "a"), true}, done}, one("delete", Succeeded)},
		"an import":                  {[]sent{{begin(1, "importing", "a"), true}, done}, one("import", Succeeded)},
		"a read":                     {[]sent{{begin(1, apitype.OperationTypeReading, "a"), true}, done}, nil},
		"an unchanged resource":      {[]sent{{entry(apitype.JournalEntryKindBegin, 1, nil), true}, done}, nil},
		"a failure":                  {[]sent{create, {entry(apitype.JournalEntryKindFailure, 1, nil), true}}, one("create", Failed)},
		"batches that come twice":    {[]sent{create, create, done, done}, one("create", Succeeded)},
		"a refused begin":            {[]sent{{create.entry, false}}, nil},
		"a begin refused if resent":  {[]sent{create, {create.entry, false}}, one("create", Unknown)},
		"a result that is refused":   {[]sent{create, {done.entry, false}}, one("create", Succeeded)},
		"no result":                  {[]sent{create}, one("create", Unknown)},
		"an unreadable result":       {[]sent{create, {unreadable, false}}, one("create", Unknown)},
		"outputs, which end no step": {[]sent{create, {entry(apitype.JournalEntryKindOutputs, 1, state("a")), true}}, one("create", Unknown)},
		"the result of another step": {[]sent{create, {success(2, "b"), true}}, one("create", Unknown)},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				update, _, err := w.cli().session.Runs.Begin(t.Context(), dev, updateRequest())
				require.NoError(t, err)
				var reported []Change
				tracker := stepTracker{report: func(change Change) { reported = append(reported, change) }, open: map[stepID]Change{}}
				for _, batch := range c.batches {
					tracker.track(update, []*journal.Entry{batch.entry}, batch.acknowledged)
				}
				tracker.reportUnfinished()
				tracker.reportUnfinished()
				require.Equal(t, c.want, reported)
			})
		})
	}
}

func TestAStepWithNoResultIsUnknownThoughALaterUpdateReusesItsNumber(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.cli()
		first := c.start(updateRequest())
		c.ok("PATCH", first+"/journalentries", batch(begin(1, creating, "a")))
		c.ok("POST", first+"/complete", apitype.CompleteUpdateRequest{Status: apitype.UpdateStatusFailed})
		second := c.start(updateRequest())
		c.ok("PATCH", second+"/journalentries", batch(begin(1, creating, "b")))
		c.ok("PATCH", second+"/journalentries", batch(success(1, "b")))
		c.ended()
		require.Equal(t, []Change{stepChange("create", "b", Succeeded), stepChange("create", "a", Unknown)}, c.changes)
	})
}
