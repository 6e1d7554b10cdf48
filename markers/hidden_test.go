package markers

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/props"
)

func TestWhatAProgramSeesOfMarkedProperties(t *testing.T) {
	for name, c := range map[string]struct{ family, marked, seen string }{
		"beside other tags": {"aws", `{"tags": {"a": "b", ` + asMap + `}}`, `{"tags": {"a": "b"}}`},
		"alone":             {"aws", `{"tags": {"__defaults": [], ` + asMap + `}, "tagsAll": {` + asMap + `}}`, `{"tagsAll": {}}`},
		"in a secret":       {"gcp", `{"labels": {` + secretOf + `{` + asMap + `}}}`, `{"labels": {` + secretOf + `{}}}`},
		"in a list":         {"aws-native", `{"userPoolTags": [` + asPairs + `, {"key": "a", "value": "b"}]}`, `{"userPoolTags": [{"key": "a", "value": "b"}]}`},
		"nested":            {"kubernetes", `{"metadata": {"name": "n", "labels": {` + asMap + `}}}`, `{"metadata": {"name": "n"}}`},
		"none":              {"azure", `{"tags": {}, "value": {` + asMap + `}}`, `{"tags": {}, "value": {` + asMap + `}}`},
	} {
		shown := properties(t, c.marked)
		families[c.family].Hide(shown, false)
		revealed := proto.CloneOf(shown)
		Reveal(revealed)
		require.JSONEq(t, c.marked, protojson.Format(revealed), name)
		delete(shown.Fields, HiddenKey)
		require.JSONEq(t, c.seen, protojson.Format(shown), name)
	}
}

func TestMarkersAreRevealedAmongTagsThatHaveChanged(t *testing.T) {
	for changed, want := range map[string]string{
		`{"new": "tag"}`: `{"new": "tag", ` + asMap + `}`,
		`null`:           `{` + asMap + `}`,
		`"unknown"`:      `"unknown"`,
		`["a"]`:          `["a"]`,
	} {
		inputs := properties(t, `{"tags": {"old": "tag", `+asMap+`}}`)
		families["aws"].Hide(inputs, false)
		inputs.Fields["tags"] = properties(t, `{"tags": `+changed+`}`).Fields["tags"]
		Reveal(inputs)
		require.JSONEq(t, `{"tags": `+want+`}`, protojson.Format(inputs))
	}
}

func TestRevealUndoesHide(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		sometimesSecret := func(value *structpb.Value) *structpb.Value {
			if random.IntN(5) == 0 {
				return props.Secret(value)
			}
			return value
		}
		marked := &structpb.Struct{Fields: map[string]*structpb.Value{}}
		for _, name := range []string{"tags", "tagsAll", "fileSystemTags"}[:1+random.IntN(3)] {
			shape, tagsValue := Shape(random.IntN(3)), structpb.NewListValue(&structpb.ListValue{})
			if shape == Map {
				tagsValue = structpb.NewStructValue(&structpb.Struct{})
			}
			keys := []string{StackKey, URNKey, URNKey + "-2", StoreKey, "a", "b", "plunge-other"}
			for _, i := range random.Perm(len(keys))[:random.IntN(len(keys)+1)] {
				addTag(tagsValue, shape, keys[i], sometimesSecret(structpb.NewStringValue(fmt.Sprint("value", i))))
			}
			marked.Fields[name] = sometimesSecret(tagsValue)
		}
		shown := proto.CloneOf(marked)
		families["aws-native"].Hide(shown, random.IntN(2) == 0)
		for name, tagsValue := range shown.Fields {
			for key := range tagsIn(props.Unwrap(tagsValue)) {
				require.False(t, IsKey(key), "seed %d: %s shows %s", seed, name, key)
			}
		}
		Reveal(shown)
		require.JSONEq(t, protojson.Format(marked), protojson.Format(shown), "seed %d", seed)
	}
}
