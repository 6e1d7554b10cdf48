package stackops

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/outcome"
	"github.com/plunge-iac/plunge/internal/past"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// keptVersions is a bucket that loses nothing. A version's ID is its place in bodies.
type keptVersions struct {
	versions []past.Version
	bodies   [][]byte
}

func (*keptVersions) Retention(context.Context, string, time.Time) (past.Retention, error) {
	return past.Retention{Versioning: true}, nil
}

func (k *keptVersions) Versions(_ context.Context, prefix string) ([]past.Version, error) {
	return slices.DeleteFunc(slices.Clone(k.versions), func(v past.Version) bool { return !strings.HasPrefix(v.Key, prefix) }), nil
}

func (k *keptVersions) Read(_ context.Context, version past.Version) ([]byte, error) {
	i, err := strconv.Atoi(version.ID)
	return k.bodies[i], err
}

func TestAnExportFromTheMiddleOfARun(t *testing.T) {
	stack := records.Stack{Project: "shop", Name: "dev"}
	second := func(n int) time.Time { return time.Unix(1_700_000_000+int64(n), 0) }
	urn := func(name string) resource.URN { return resource.URN("urn:pulumi:dev::shop::a:b:C::" + name) }
	holding := func(name string, needs ...resource.URN) *records.Record {
		return &records.Record{Kind: records.KindResource, URN: urn(name), Ownership: &records.Ownership{By: records.ByRecord},
			States: []*records.State{{ResourceV3: apitype.ResourceV3{URN: urn(name), Type: "a:b:C", Dependencies: needs}}}}
	}
	kept := &keptVersions{versions: []past.Version{{Key: diy.CheckpointKey(stack), Written: second(0)}}}
	write := func(at int, record *records.Record) {
		body, err := record.Encode()
		require.NoError(t, err)
		kept.versions = append(kept.versions, past.Version{Key: diy.RecordsPrefix + record.KeyIn(stack), ID: strconv.Itoa(len(kept.bodies)), Written: second(at)})
		kept.bodies = append(kept.bodies, body)
	}
	write(1, holding("a"))
	// The bucket's clock has a dependent ahead of what it needs.
	write(10, holding("c", urn("b")))
	write(11, holding("b"))
	signpost := holding("a")
	signpost.MovedTo = urn("renamed")
	write(20, signpost)
	write(21, holding("renamed"))
	write(30, holding("d", urn("lost")))
	write(50, holding("d"))
	write(60, &records.Record{Kind: records.KindHandover, Name: "plunge stack eject"})

	for at, want := range map[int]struct{ names, warning, refused string }{
		5:  {names: "a"},
		10: {names: "a", warning: "this is the nearest before it"},
		11: {names: "a b c"},
		20: {names: "a b c", warning: "may have been half done"},
		21: {names: "b c renamed"},
		40: {refused: string(urn("lost"))},
		60: {refused: "in the middle of a move"},
	} {
		report := outcome.New(nil, nil, nil)
		store := stacks.NewStore(diy.New(memstore.New()).WithArchive(kept), stacks.Options{Settings: protocol.Settings{At: protocol.Point{Time: second(at)}}, Report: report})
		snapshot, err := New(store).ExportEarlier(t.Context(), stack)
		if want.refused != "" {
			require.True(t, refusal.Is(err, refusal.NoEarlierState), "at %d: %v", at, err)
			require.ErrorContains(t, err, want.refused)
			continue
		}
		require.NoError(t, err)
		var names []string
		for _, state := range snapshot.Resources {
			names = append(names, state.URN.Name())
		}
		require.ElementsMatch(t, strings.Fields(want.names), names, "at %d", at)
		told := report.Outcome()
		require.Equal(t, want.warning == "", len(told.Warnings) == 0, "at %d: %v", at, told.Warnings)
		require.Contains(t, strings.Join(told.Warnings, "\n"), want.warning)
		require.Equal(t, at == 10, told.Earlier.At.Before(second(at)))
	}
}
