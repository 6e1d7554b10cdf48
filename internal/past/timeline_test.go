package past

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/stores"
)

func day(n int) time.Time { return time.Date(2026, 1, n, 0, 0, 0, 0, time.UTC) }

// bucket spells each key's versions as days: "3" is a write, and "3-5" one that ended on the 5th. After a day, "x" is a
// removal, "u" was unversioned, "c" and "r" are origins, and "!" was deleted with no word of when.
type bucket struct {
	retention Retention
	keys      map[string]string
}

func (b bucket) Retention(context.Context, string, time.Time) (Retention, error) {
	b.retention.Versioning = true
	return b.retention, nil
}

func (b bucket) Versions(_ context.Context, prefix string) (versions []Version, _ error) {
	for key, spelt := range b.keys {
		words := strings.Fields(spelt)
		for i, word := range words {
			has := func(mark string) bool { return strings.Contains(word, mark) }
			from, to, ended := strings.Cut(strings.TrimRight(word, "xucr!"), "-")
			written, _ := strconv.Atoi(from)
			version := Version{Key: key, ID: from, Written: day(written), Current: i+1 == len(words) && !ended && !has("!"), Removal: has("x"), Unversioned: has("u")}
			if end, _ := strconv.Atoi(to); ended {
				version.Ended = day(end)
			}
			if has("c") {
				version.Origin = Created
			} else if has("r") {
				version.Origin = Replaced
			}
			if strings.HasPrefix(key, prefix) {
				versions = append(versions, version)
			}
		}
	}
	return versions, nil
}

func (bucket) Read(_ context.Context, version Version) ([]byte, error) {
	if version.Key == "s/expiring" {
		return nil, stores.ErrNotFound
	}
	return []byte(version.ID), nil
}

func (b bucket) at(t *testing.T, n int) (*View, error) {
	timeline, err := ReadTimeline(t.Context(), b, Scope{Stack: "shop/dev", Prefix: "s/", Anchor: "s/secrets", CheckpointKeys: []string{"w", "w.gz"}}, day(30))
	require.NoError(t, err)
	return timeline.At(day(n))
}

func TestWhatAKeyHeldOnTheTenth(t *testing.T) {
	rule := func(r Rule) Retention {
		r.Name = "the rule"
		return Retention{Rules: []Rule{r}}
	}
	azure := Retention{Traced: true, Rules: []Rule{{Name: "the rule", WrittenBefore: day(8)}}}
	for name, c := range map[string]struct {
		retention           Retention
		a, secrets, witness string
		// held is the day of a's version, or "". refused is part of the refusal.
		held, refused string
	}{
		"unchanged":                     {a: "3", held: "3"},
		"the last write by then":        {a: "3 10 10 11", held: "10"},
		"created later":                 {a: "11"},
		"deleted later":                 {a: "3 11x", held: "3"},
		"deleted and made again":        {a: "3 9x 11"},
		"a generation that ended after": {a: "3-11", held: "3"},
		"one that ended before":         {a: "3-9 11"},
		"only a delete marker is left":  {a: "11x", refused: "has expired"},
		"before the stack":              {a: "12", secrets: "11", refused: "first record after that time is from 2026-01-11"},
		"after its removal":             {a: "3 8x", secrets: "2 9x", refused: "removed, renamed or ejected at 2026-01-09T00:00:00Z. It was last at rest at 2026-01-08T23:59:59Z"},

		"within the days":           {retention: rule(Rule{EndedBefore: day(9)}), a: "3 11", held: "3"},
		"beyond the days":           {retention: rule(Rule{EndedBefore: day(11)}), a: "3", refused: "Choose a time after 2026-01-11"},
		"a rule with no condition":  {retention: rule(Rule{}), a: "3", refused: "as soon as it is replaced"},
		"too few to be counted out": {retention: rule(Rule{Newer: 3}), a: "3 11 12", held: "3"},
		"counted out":               {retention: rule(Rule{Newer: 3}), a: "11 12 13", refused: "it has 3 later versions"},
		"an older one lingers":      {retention: rule(Rule{Newer: 2}), a: "3 12 13", refused: "it has 2 later versions"},
		"not yet counted out":       {retention: rule(Rule{Newer: 2}), a: "3-12 12-13 13", held: "3"},
		"counted, but within days":  {retention: rule(Rule{Newer: 2, EndedBefore: day(9)}), a: "11 12 13"},
		"by age, of a young stack":  {retention: rule(Rule{WrittenBefore: day(1)}), a: "3", held: "3"},
		"by age, of an old stack":   {retention: rule(Rule{WrittenBefore: day(3)}), a: "3", refused: "as soon as it is replaced"},
		"by age, of unknown birth":  {retention: rule(Rule{WrittenBefore: day(1)}), a: "3-20", secrets: " ", refused: "as soon as it is replaced"},

		"versioning came on before":  {a: "3u 11", witness: "2u 12", held: "3"},
		"it came on after a write":   {a: "11u", refused: "while versioning was off"},
		"it came on after a delete":  {witness: "11u", refused: "or versioning was off"},
		"it was suspended for a run": {witness: "2 11u 12", refused: "while versioning was off"},
		"a generation is missing":    {witness: "2-11 13", refused: "versioning may have been off"},
		"a later stack of the name":  {a: "3-11", secrets: "2-12 13", witness: "2-11 13", held: "3"},

		"traced: replaced":            {retention: azure, a: "3c 11r", held: "3"},
		"traced: from before tracing": {retention: azure, a: "3 11xr!", witness: "2 12r", held: "3"},
		"traced: created later":       {retention: azure, a: "11c"},
		"traced: deleted before":      {retention: azure, a: "3c 9xr! 11c"},
		"traced: expired":             {retention: azure, a: "11r", refused: "has expired"},
		"traced: expired and deleted": {retention: azure, a: "11xr!", refused: "has expired"},
		"traced: no tombstone":        {retention: azure, a: "3c!", refused: "does not say when"},
		"traced: none, and made anew": {retention: azure, a: "3c! 11c", refused: "does not say when"},
		"traced: another's write":     {retention: azure, a: "11", refused: "leave no trace"},
		"traced: another tool":        {retention: azure, witness: "2 11", refused: "leave no trace"},
		"traced: stock, after eject":  {retention: azure, a: "3c 11xr!", secrets: "2c 12xr!", witness: "2c 11r 13", held: "3"},
		"traced: beyond the days":     {retention: Retention{Traced: true, Rules: []Rule{{WrittenBefore: day(11)}}}, refused: "Choose a time after 2026-01-11"},
	} {
		t.Run(name, func(t *testing.T) {
			keys := map[string]string{"s/a": c.a, "s/secrets": "2", "w": "2", "w.bak": "11u"}
			for key, spelt := range map[string]string{"s/secrets": c.secrets, "w": c.witness} {
				if spelt != "" {
					keys[key] = spelt
				}
			}
			view, err := bucket{c.retention, keys}.at(t, 10)
			if c.refused != "" {
				require.True(t, refusal.Is(err, refusal.NoEarlierState), fmt.Sprint(err))
				require.ErrorContains(t, err, c.refused)
				return
			}
			require.NoError(t, err)
			object, _ := view.Get(t.Context(), "s/a")
			require.Equal(t, c.held, string(object.Body))
			listed, err := view.List(t.Context(), "s/a")
			require.NoError(t, err)
			require.Equal(t, c.held != "", len(listed) == 1)
		})
	}
}

func TestAVersionThatExpiresDuringTheExportIsNoAbsentKey(t *testing.T) {
	view, err := bucket{keys: map[string]string{"s/expiring": "3 11", "w": "2"}}.at(t, 10)
	require.NoError(t, err)
	_, err = view.Get(t.Context(), "s/expiring")
	require.NotErrorIs(t, err, stores.ErrNotFound)
	require.True(t, refusal.Is(err, refusal.NoEarlierState))
}

func TestParseTime(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 5, time.FixedZone("", 2*60*60))
	for text, want := range map[string]string{
		"2026-03-09T08:00:00Z":        "2026-03-09T08:00:00Z",
		"2026-03-09t08:00:00.25z":     "2026-03-09T08:00:00.25Z",
		"2026-03-09T08:00:00-05:00":   "2026-03-09T13:00:00Z",
		"2026-03-09 08:00:00 +0100":   "2026-03-09T07:00:00Z",
		"2026-03-09 08:00 UTC":        "2026-03-09T08:00:00Z",
		" 2026-03-09  08:00 ":         "2026-03-09T06:00:00Z",
		"2026-03-09":                  "2026-03-08T22:00:00Z",
		"9:30":                        "2026-03-10T07:30:00Z",
		"90m":                         "2026-03-10T08:30:00Z",
		"-1h30m":                      "2026-03-10T08:30:00Z",
		"1.5 Hours ago":               "2026-03-10T08:30:00Z",
		"1 week, 2 days ago":          "2026-03-01T10:00:00Z",
		"12:01":                       "in the future",
		"":                            "is not a time",
		"3":                           "is not a time",
		"2 months ago":                "is not a time",
		"03/09/2026":                  "is not a time",
		"2026-03-09 08:00 EST":        "is not a time",
		"0001-01-01T00:00:00Z":        "is not a time",
		"99999999999999999999999999w": "is not a time",
	} {
		at, err := ParseTime(text, now)
		if strings.HasPrefix(want, "2026") {
			require.NoError(t, err, text)
			require.Equal(t, want, Format(at), text)
		} else {
			require.ErrorContains(t, err, want, text)
		}
	}
}
