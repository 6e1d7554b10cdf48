package stacks_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// The commands are part of the stored format, so they are spelled out here.
func TestAMoveIsStoredAsTheCommandThatFinishesIt(t *testing.T) {
	t.Parallel()
	for command, move := range map[string]stacks.Move{
		"plunge stack adopt --stack organization/shop/dev":                         stacks.Adoption(dev),
		"plunge stack adopt --stack organization/shop/dev --file 'my state.json'":  stacks.AdoptionOfFile(dev, "'my state.json'"),
		"plunge stack eject --stack organization/shop/dev":                         stacks.Ejection(dev),
		"plunge stack rename --stack organization/shop/dev organization/shop/prod": stacks.Renaming(dev, prod),
		"plunge stack eject --stack organization/organization/dev":                 stacks.Ejection(records.Stack{Project: "organization", Name: "dev"}),
		"plunge stack split --stack organization/shop/dev": {
			Kind: stacks.UnknownMove, Command: "plunge stack split --stack organization/shop/dev",
		},
	} {
		stored := &records.Record{Kind: records.KindHandover, Name: command}
		require.Equal(t, stored, move.Record())
		require.Equal(t, &move, stacks.ParseMove(stored))
	}
	require.Nil(t, stacks.ParseMove(nil))
}

func TestAnUnfinishedMoveIsFinishedOnlyByTheSameMove(t *testing.T) {
	t.Parallel()
	moves := []stacks.Move{
		stacks.Adoption(dev), stacks.AdoptionOfFile(dev, "a.json"), stacks.Ejection(dev), stacks.Ejection(prod),
		stacks.Renaming(dev, prod), stacks.Renaming(prod, dev), stacks.Renaming(dev, records.Stack{Project: "other", Name: "prod"}),
	}
	unknown := stacks.ParseMove(&records.Record{Name: "plunge stack split"})
	for i, wanted := range moves {
		for j, unfinished := range moves {
			require.Equal(t, i == j, unfinished.IsFinishedBy(wanted), "%s, then %s", unfinished.Command, wanted.Command)
		}
		require.False(t, unknown.IsFinishedBy(wanted))
		require.False(t, (*stacks.Move)(nil).IsFinishedBy(wanted))
	}
	require.True(t, moves[1].IsFinishedBy(stacks.AdoptionOfFile(dev, "moved/a.json")))
}
