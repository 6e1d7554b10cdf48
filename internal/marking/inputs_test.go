package marking

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/markers"
)

func TestUnignoreLetsOnlyTheMarkersThrough(t *testing.T) {
	const marks = `{"plunge-stack": "s", "plunge-urn": "u"}`
	parse := func(text string) *structpb.Struct {
		parsed := &structpb.Struct{}
		require.NoError(t, protojson.Unmarshal([]byte(text), parsed))
		return parsed
	}
	for _, c := range []struct {
		holder, news, live string
		rules, want        []string
		keepsTheirs        bool
	}{
		{"tags", `{"tags": ` + marks + `}`, `{"tags": {"theirs": "x"}}`, []string{`tags["own"]`, "size"}, []string{`tags["own"]`, "size"}, false},
		{"tags", `{"tags": ` + marks + `, "tagsAll": ` + marks + `}`, `{"tags": {"theirs": "x", "aws:own": "x"}}`, []string{"tagsAll", "tags.*", "size"}, []string{"size"}, true},
		{"tags", `{"tags": ` + marks + `, "size": 1}`, `{"tags": {"theirs": "x"}, "zone": "a", "__meta": ""}`, []string{"*"}, []string{"zone", "size"}, true},
		{
			"metadata.labels", `{"metadata": {"name": "n", "labels": ` + marks + `}, "data": {}}`, `{"metadata": {"annotations": {}, "labels": {"theirs": "x"}}}`,
			[]string{"metadata"}, []string{"metadata.annotations", "metadata.name"}, true,
		},
	} {
		news := parse(c.news)
		require.Equal(t, c.want, Plan{Placement: markers.Placement{Property: c.holder}}.Unignore(c.rules, parse(c.live), news))
		require.Equal(t, c.keepsTheirs, props.Text(news, c.holder+".theirs") == "x", c.rules)
		require.Empty(t, props.Text(news, c.holder+".aws:own"))
	}
}
