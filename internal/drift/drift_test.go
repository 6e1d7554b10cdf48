package drift

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"
)

func parsed(t *testing.T, text string) *structpb.Struct {
	properties := &structpb.Struct{}
	require.NoError(t, properties.UnmarshalJSON([]byte(text)))
	return properties
}

func spelt(t *testing.T, properties *structpb.Struct) string {
	text, err := properties.MarshalJSON()
	require.NoError(t, err)
	return string(text)
}

func TestCompare(t *testing.T) {
	const secret = `{"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "value": `
	const web, ssh = `{"from": 443, "to": 443, "ranges": ["a", "b"]}`, `{"from": 22, "to": 22, "ranges": ["a", "b"]}`
	// seen is left out where it is as recorded, and inputs where they are too.
	for name, c := range map[string]struct{ recorded, inputs, live, seen, added string }{
		"another spelling of nothing":  {recorded: `{"a": null, "b": [], "c": "", "d": false}`, live: `{"a": {}, "c": null, "e": 0}`},
		"a changed value":              {recorded: `{"a": "1", "b": 2}`, live: `{"a": "x", "b": 2}`, seen: `{"a": "x", "b": 2}`},
		"a value that has gone":        {recorded: `{"a": "1"}`, live: `{}`, seen: `{}`},
		"a value where there was none": {recorded: `{"days": 0}`, inputs: `{}`, live: `{"days": 7, "b": "x"}`, added: `{"days": 7, "b": "x"}`},
		"a false that the program set": {recorded: `{"public": false}`, live: `{"public": true}`, seen: `{"public": true}`},
		"tags":                         {recorded: `{"tags": {"a": "1", "b": "1"}}`, live: `{"tags": {"a": "2", "c": "3"}}`, seen: `{"tags": {"a": "2"}}`, added: `{"tags": {"c": "3"}}`},
		"tags as pairs": {
			recorded: `{"tags": [{"key": "a", "value": "1"}, {"key": "b", "value": "1"}]}`, live: `{"tags": [{"key": "c", "value": "1"}, {"key": "a", "value": "2"}]}`,
			seen: `{"tags": [{"key": "a", "value": "2"}]}`, added: `{"tags": [{"key": "c", "value": "1"}]}`,
		},
		"another resource's rule":    {recorded: `{"rules": [` + web + `]}`, live: `{"rules": [` + ssh + `, ` + web + `]}`, added: `{"rules": [` + ssh + `]}`},
		"only that rule is left":     {recorded: `{"rules": [` + web + `]}`, live: `{"rules": [` + ssh + `]}`, seen: `{"rules": []}`, added: `{"rules": [` + ssh + `]}`},
		"a range is added to a rule": {recorded: `{"rules": [` + web + `]}`, live: `{"rules": [{"from": 443, "to": 443, "ranges": ["c", "b", "a"]}]}`},
		"a rule loses a range": {
			recorded: `{"rules": [` + web + `]}`, live: `{"rules": [{"from": 443, "to": 443, "ranges": ["a"]}]}`, seen: `{"rules": [{"from": 443, "to": 443, "ranges": ["a"]}]}`,
		},
		"a rule for other ranges": {
			recorded: `{"rules": [` + web + `]}`, live: `{"rules": [{"from": 443, "to": 443, "ranges": ["c"]}]}`,
			seen: `{"rules": []}`, added: `{"rules": [{"from": 443, "to": 443, "ranges": ["c"]}]}`,
		},
		"members that are zero":  {recorded: `{"a": [0, 1]}`, live: `{"a": [1, 2, 0]}`, added: `{"a": [null, 2]}`},
		"a secret as it was":     {recorded: `{"a": ` + secret + `"1"}}`, live: `{"a": "1"}`},
		"a secret that changed":  {recorded: `{"a": ` + secret + `"1"}}`, live: `{"a": "2"}`, seen: `{"a": ` + secret + `"2"}}`},
		"an asset":               {recorded: `{"a": {"4dabf18193072939515e22adb298388d": "c44067f5952c0a294b673a41bacd8c17", "path": "p"}}`, live: `{"a": "/tmp/p"}`},
		"a provider's own notes": {recorded: `{"__meta": "1", "a": {"b": "1", "__defaults": ["b"]}}`, live: `{"a": {"b": "1", "__defaults": []}}`},
	} {
		split := Compare(parsed(t, c.recorded), parsed(t, c.live), parsed(t, cmp.Or(c.inputs, c.recorded)), true)
		require.JSONEq(t, cmp.Or(c.seen, c.recorded), spelt(t, split.WithoutAdditions), name)
		require.JSONEq(t, cmp.Or(c.added, `{}`), spelt(t, split.Added), name)
		require.Equal(t, c.seen != "", len(split.Changed) > 0, name)
	}
	require.Empty(t, Compare(parsed(t, `{"a": "1"}`), parsed(t, `{}`), nil, false).Changed, "a provider that reads less than it creates")
}

func TestAListThatHasLostAndGainedPlainValues(t *testing.T) {
	recorded := parsed(t, `{"edited": ["run", "--fast"], "nested": {"a": [1]}, "lost": [1, 2], "gained": [1], "rules": [{"port": 1, "name": "a"}], "both": {"a": [1, 2], "b": [1]}}`)
	live := parsed(t, `{"edited": ["run", "--slow"], "nested": {"a": [2]}, "lost": [1], "gained": [2, 1], "rules": [{"port": 2, "name": "b"}], "both": {"a": [1], "b": [1, 2]}}`)
	require.Equal(t, []string{"edited", "nested"}, Compare(recorded, live, recorded, true).LostAndGained)
}

func TestJoin(t *testing.T) {
	value := structpb.NewStructValue(parsed(t, `{"tags": {"a": "1"}, "rules": [1], "days": 0, "name": "kept"}`))
	added := structpb.NewStructValue(parsed(t, `{"tags": {"b": "2"}, "rules": [0, null, 2], "days": 7, "name": "other", "new": "x"}`))
	require.JSONEq(t, `{"tags": {"a": "1", "b": "2"}, "rules": [0, 1, 2], "days": 7, "name": "kept", "new": "x"}`, spelt(t, Join(value, added, nil).GetStructValue()))
	require.Len(t, value.GetStructValue().Fields, 4)

	input, zones := structpb.NewStructValue(parsed(t, `{"size": 1}`)), structpb.NewStructValue(parsed(t, `{"zones": [null, "b"]}`))
	output := structpb.NewStructValue(parsed(t, `{"size": 2, "zones": ["a", "b"]}`))
	require.JSONEq(t, `{"size": 1, "zones": ["a", "b"]}`, spelt(t, Join(input, zones, output).GetStructValue()))
}
