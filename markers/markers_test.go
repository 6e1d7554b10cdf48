package markers

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

const prefix = "urn:pulumi:floci::corpus-aws-ts::"

func TestValues(t *testing.T) {
	for _, c := range []struct {
		placement  Placement
		tail, want string
	}{
		{Placement{}, "corpus:index:Site$aws:s3/bucket:Bucket::docs-assets", "corpus:index:Site+24aws:s3/bucket:Bucket::docs-assets"},
		{Placement{Raw: true}, "corpus:index:Site$aws:s3/bucket:Bucket::docs-assets", "corpus:index:Site$aws:s3/bucket:Bucket::docs-assets"},
		{Placement{}, "aws:a:B::x _.:/=-@+é::y", "aws+3Aa:B::x _.:/=-@+2B+C3+A9::y"},
		{Placement{NoSpaces: true}, "aws:a:B::x y", "aws+3Aa:B::x+20y"},
		{Placement{}, "aws:iam/role:Role::r", "aws+3Aiam/role:Role::r"},
		{Placement{}, "my:a:B$aws:iam/role:Role::r", "my:a:B+24aws:iam/role:Role::r"},
	} {
		tags, err := c.placement.For(resource.URN(prefix + c.tail))
		require.NoError(t, err)
		require.Equal(t, Tags{"plunge-stack": "corpus-aws-ts/floci", "plunge-urn": c.want}, tags)
		require.True(t, tags.NamesResource(resource.URN(prefix+c.tail)))
		require.False(t, tags.NamesResource(resource.URN(prefix+c.tail+"2")))
		require.False(t, tags.NamesResource(resource.URN("urn:pulumi:prod::corpus-aws-ts::"+c.tail)))
	}
}

func TestWhichResourcesAMarkerNames(t *testing.T) {
	const group, queue = "azure:core/resourceGroup:ResourceGroup::", "aws:sqs/queue:Queue::"
	for _, c := range []struct{ why, marker, names, doesNotName string }{
		{"Azure's markers have no escapes", group + "a+41", group + "a+41", group + "aA"},
		{"not even one that AWS would need", group + "a+2B", group + "a+2B", group + "a+"},
		{"a letter is never escaped", queue + "a+41", queue + "a+41", queue + "aA"},
		{"an escape is in upper case", queue + "a+2b", queue + "a+2b", queue + "a+"},
		{"a marker is escaped whole or not at all", queue + "$+24", queue + "$+24", queue + "$$"},
		{"the first release left most types' prefix as it is", queue + "a+2B41", queue + "a+41", queue + "aA"},
		{"an escaped prefix shows that the marker is not raw", "aws+3Asqs/queue:Queue::a+24", queue + "a$", queue + "a+24"},
		{"an AWS child of an Azure resource", "azure:a:B+24" + queue + "a", "azure:a:B$" + queue + "a", queue + "a"},
	} {
		tags := Tags{StackKey: "corpus-aws-ts/floci", URNKey: c.marker}
		require.True(t, tags.NamesResource(resource.URN(prefix+c.names)), c.why)
		require.False(t, tags.NamesResource(resource.URN(prefix+c.doesNotName)), c.why)
		require.Equal(t, resource.URN(prefix+c.names), tags.Resource(), c.why)
	}
}

func TestContinuationTags(t *testing.T) {
	const token = "my:a:B::"
	for length, parts := range map[int]int{256: 1, 257: 2, 512: 2, 1024: 4} {
		tags, err := Placement{}.For(resource.URN(prefix + token + strings.Repeat("n", length-len(token))))
		require.NoError(t, err)
		require.Len(t, tags, 1+parts)
	}
	_, err := Placement{}.For(resource.URN(prefix + token + strings.Repeat("n", 1025-len(token))))
	require.ErrorContains(t, err, "does not fit")

	tags, err := AWSTags.For(resource.URN(prefix + token + strings.Repeat("n", 256-len(token)) + "AWS:x"))
	require.NoError(t, err)
	require.Equal(t, "AWS+3Ax", tags["plunge-urn-2"])
}

func TestAnyNameMakesValidTagsThatNameItAlone(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	pieces := []string{"a", "aws:", "+", "+41", "%41", "$", " ", "::", "é", "\x00", "\xff", strings.Repeat("x", 61)}
	randomURN := func() resource.URN {
		name := "n"
		for range r.IntN(14) {
			name += pieces[r.IntN(len(pieces))]
		}
		return resource.URN(prefix + "aws:iam/role:Role::" + name)
	}
	for range 5000 {
		urn, other := randomURN(), randomURN()
		tags, err := AWSTags.For(urn)
		require.NoError(t, err)
		require.NoError(t, simcloud.CheckTags(tags, true))
		require.True(t, tags.NamesResource(urn), "%q", urn)
		require.Equal(t, urn == other, tags.NamesResource(other), "%q and %q", urn, other)
	}
}

func TestWriteAndRead(t *testing.T) {
	const (
		secret  = `"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "value": `
		output  = `"4dabf18193072939515e22adb298388d": "d0e6a833031e9bbcd3f4e8bde6ca49a4"`
		written = `"plunge-stack": "p/s", "plunge-urn": "t::n"`
	)
	tags := Tags{StackKey: "p/s", URNKey: "t::n"}
	for before, after := range map[string]string{
		`{}`:             `{"tags": {` + written + `}}`,
		`{"tags": null}`: `{"tags": {` + written + `}}`,
		`{"tags": {"a": "b", "__defaults": [], "plunge-urn-2": "stale", "plunge-other": "x"}}`: `{"tags": {"a": "b", "__defaults": [], "plunge-other": "x", ` + written + `}}`,
		`{"tags": {` + secret + `{"a": "b"}}}`:                                                 `{"tags": {` + secret + `{"a": "b", ` + written + `}}}`,
		`{"tags": {` + secret + `null}}`:                                                       `{"tags": {` + secret + `{` + written + `}}}`,
		`{"tags": {` + output + `, "value": {}}}`:                                              `{"tags": {` + output + `, "value": {` + written + `}}}`,
		// These are left as they are.
		`{"tags": "04da6b54-80e4-46f7-96ec-b56ff0331ba9"}`: "",
		`{"tags": {` + output + `}}`:                       "",
		`{"tags": ["a"]}`:                                  "",
	} {
		inputs := &structpb.Struct{}
		require.NoError(t, protojson.Unmarshal([]byte(before), inputs))
		require.Equal(t, after != "", AWSTags.Write(inputs, tags), before)
		if after == "" {
			require.JSONEq(t, before, protojson.Format(inputs))
			require.Empty(t, AWSTags.Read(inputs))
			continue
		}
		require.JSONEq(t, after, protojson.Format(inputs))
		require.Equal(t, tags, AWSTags.Read(inputs))
	}
}

func TestParseMapping(t *testing.T) {
	catalog, err := FamilyOf("aws:s3/bucket:Bucket").Parse([]byte(`{
		"resources": {
			"aws_sqs_queue": {"tok": "aws:a:Queue", "fields": null}, "aws_fms_policy": {"tok": "aws:a:Policies"}, "aws_s3_bucket_legacy": {"tok": "aws:a:Bucket"},
			"aws_s3_bucket_policy": {"tok": "aws:a:Policy"}, "aws_list": {"tok": "aws:a:List"}, "aws_computed": {"tok": "aws:a:Computed"}},
		"provider": {"resources": {
			"aws_sqs_queue": {"tags": {"type": 6, "optional": true}}, "aws_fms_policy": {"tags": {"type": 6, "optional": true}},
			"aws_s3_bucket_legacy": {"tags": {"type": 6, "optional": true}},
			"aws_s3_bucket_policy": {"policy": {"type": 4}}, "aws_list": {"tags": {"type": 5, "optional": true}},
			"aws_computed": {"tags": {"type": 6, "computed": true}}}}}`))
	require.NoError(t, err)
	for token, want := range map[tokens.Type]Placement{"aws:a:Queue": {Property: "tags"}, "aws:a:Policies": {Property: "tags", NoSpaces: true}} {
		described, _ := catalog.Type(token)
		require.Empty(t, described.WhyNot)
		require.Equal(t, want, described.Placement)
	}
	for token, want := range map[tokens.Type]string{
		"aws:a:Policy": "no tags argument", "aws:a:Computed": "no tags argument", "aws:a:List": "not a map", "aws:a:Other": "does not have the type",
	} {
		described, _ := catalog.Type(token)
		require.Contains(t, described.WhyNot, want)
	}
	bucket, _ := catalog.Type("aws:a:Bucket")
	require.Equal(t, Type{Native: "aws_s3_bucket", Placement: AWSTags}, bucket)
	for _, unreadable := range []string{"", "{}", "[]"} {
		_, err := FamilyOf("aws:s3/bucket:Bucket").Parse([]byte(unreadable))
		require.Error(t, err)
	}
}
