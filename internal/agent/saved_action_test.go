package agent

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/unstored"
)

func TestWhatIsDoneAboutSavedResults(t *testing.T) {
	for _, c := range []struct {
		origin            unstored.Origin
		keys              []keyMatch
		reading, changing savedAction
	}{
		{unstored.ThisStore, []keyMatch{sameKey, otherKey, unknownKey}, warnOfMissingResults, recoverResults},
		{unstored.OtherStore, []keyMatch{sameKey}, warnOfOtherStore, warnOfOtherStore},
		{unstored.OtherStore, []keyMatch{otherKey, unknownKey}, ignoreFile, ignoreFile},
		{unstored.SameURL, []keyMatch{sameKey, unknownKey}, warnOfMissingResults, refuseAsOtherStore},
		{unstored.SameURL, []keyMatch{otherKey}, ignoreFile, ignoreFile},
		{unstored.Unstated, []keyMatch{sameKey, unknownKey}, warnOfMissingResults, leaveToUser},
		{unstored.Unstated, []keyMatch{otherKey}, ignoreFile, ignoreFile},
	} {
		for _, key := range c.keys {
			require.Equal(t, c.reading, actionForSaved(c.origin, key, false), "%+v, key %d", c, key)
			require.Equal(t, c.changing, actionForSaved(c.origin, key, true), "%+v, key %d", c, key)
		}
	}
}
