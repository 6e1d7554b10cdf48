package simcloud

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnObjectIsKnownByItsRegionKindAndID(t *testing.T) {
	cloud := Cloud(t.TempDir())
	east, west := Object{Region: "east", Kind: "queue", ID: "a"}, Object{Region: "west", Kind: "queue", ID: "a"}
	subnet := Object{Kind: "subnet", ID: "/subscriptions/s/Front"}
	for _, object := range []Object{east, west, subnet} {
		require.NoError(t, cloud.Put(object))
	}
	found, err := cloud.Get("", "subnet", "/subscriptions/s/FRONT")
	require.NoError(t, err)
	assert.Equal(t, &subnet, found, "Azure ignores letter case")

	require.NoError(t, cloud.Remove(east))
	require.NoError(t, cloud.Remove(east))
	removals, err := cloud.Removals(east)
	require.NoError(t, err)
	assert.Equal(t, 1, removals, "the second call found nothing to remove")
	left, err := cloud.Objects()
	require.NoError(t, err)
	assert.ElementsMatch(t, []Object{west, subnet}, left)
}

func TestIDsAreNumberedByName(t *testing.T) {
	cloud := Cloud(t.TempDir())
	var ids []string
	for _, name := range []string{"jobs", "it's (odd)", "jobs", strings.Repeat("n", 40)} {
		id, err := cloud.NewID(name)
		require.NoError(t, err)
		ids = append(ids, id)
	}
	assert.Equal(t, []string{"jobs-1", "it-s-odd-1", "jobs-2", strings.Repeat("n", 30) + "-1"}, ids)
}

func TestACallThatIsHalfLoggedIsLeftOut(t *testing.T) {
	cloud := Cloud(t.TempDir())
	require.NoError(t, cloud.Log(Call{Method: "Create"}))
	require.NoError(t, cloud.Log(Call{Method: "Delete"}))
	info, err := os.Stat(cloud.path("calls.jsonl"))
	require.NoError(t, err)
	require.NoError(t, os.Truncate(cloud.path("calls.jsonl"), info.Size()-5))
	calls, err := cloud.Calls()
	require.NoError(t, err)
	assert.Equal(t, []Call{{Method: "Create"}}, calls)
}

func TestTheRulesForTags(t *testing.T) {
	many := func(n int) map[string]string {
		tags := map[string]string{}
		for i := range n {
			tags[fmt.Sprint(i)] = ""
		}
		return tags
	}
	for name, c := range map[string]struct {
		tags                  map[string]string
		reservesValues, valid bool
	}{
		"the most tags":              {tags: many(50), valid: true},
		"one more":                   {tags: many(51)},
		"the longest value":          {tags: map[string]string{"a": strings.Repeat("é", 256)}, valid: true},
		"a longer one":               {tags: map[string]string{"a": strings.Repeat("e", 257)}},
		"an empty key":               {tags: map[string]string{"": "a"}},
		"a dollar sign":              {tags: map[string]string{"a": "b$c"}},
		"a reserved key":             {tags: map[string]string{"AWS:a": ""}},
		"such a value":               {tags: map[string]string{"a": "aws:b"}, valid: true},
		"where a service forbids it": {tags: map[string]string{"a": "aws:b"}, reservesValues: true},
	} {
		assert.Equal(t, c.valid, CheckTags(c.tags, c.reservesValues) == nil, name)
	}
	assert.NoError(t, CheckLabels(map[string]string{"team_a": strings.Repeat("b", 63)}))
	assert.Error(t, CheckLabels(map[string]string{"team": "Upper"}))
}
