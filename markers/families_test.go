package markers

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"
)

const (
	secretOf = `"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "value": `
	unknown  = `"04da6b54-80e4-46f7-96ec-b56ff0331ba9"`
	asMap    = `"plunge-stack": "p/s", "plunge-urn": "t::n"`
	asPairs  = `{"key": "plunge-stack", "value": "p/s"}, {"key": "plunge-urn", "value": "t::n"}`
)

var sample = Tags{StackKey: "p/s", URNKey: "t::n"}

func properties(t *testing.T, text string) *structpb.Struct {
	parsed := &structpb.Struct{}
	require.NoError(t, protojson.Unmarshal([]byte(text), parsed))
	return parsed
}

// checkTypes wants a placement for some tokens, and part of a reason for the others. The catalog has been through a cache.
func checkTypes(t *testing.T, pkg tokens.Type, source string, want map[tokens.Type]any) *Catalog {
	t.Helper()
	catalog, err := FamilyOf(pkg).Parse([]byte(source))
	require.NoError(t, err)
	if source != "" {
		cached, err := json.Marshal(catalog)
		require.NoError(t, err)
		catalog = nil
		require.NoError(t, json.Unmarshal(cached, &catalog))
	}
	for token, want := range want {
		described, _ := catalog.Type(pkg + ":" + token)
		if why, isReason := want.(string); isReason {
			require.Contains(t, described.WhyNot, why, token)
		} else {
			require.Equal(t, want, described.Placement, "%s: %s", token, described.WhyNot)
		}
	}
	return catalog
}

func TestDigests(t *testing.T) {
	const urn = "urn:pulumi:dev::myproject::gcp:storage/bucket:Bucket::assets"
	tags, err := gcpLabels.For(urn)
	require.NoError(t, err)
	require.Equal(t, Tags{StackKey: "4b15e6333f1fce1b", URNKey: "bca810a4609bda8fd353d93677167521"}, tags)
	require.True(t, tags.NamesResource(urn) && tags.OfStack("myproject/dev"))
	require.False(t, tags.NamesResource(urn+"2") || tags.OfStack("myproject/prod"))
	require.Empty(t, tags.Resource())

	const odd = prefix + "my:a:B$aws:a:B::x (y)"
	tags, err = Placement{MaxValue: 20}.For(odd)
	require.NoError(t, err)
	require.Len(t, tags, 3)
	require.Equal(t, resource.URN(odd), tags.Resource())
}

func TestWritingOtherShapes(t *testing.T) {
	pairs := Placement{Property: "tags", Shape: Pairs}
	for _, c := range []struct {
		placement     Placement
		before, after string
	}{
		{pairs, `{}`, `{"tags": [` + asPairs + `]}`},
		{pairs, `{"tags": {` + secretOf + `[{"key": "plunge-urn", "value": "old"}, {"key": "a", "value": ` + unknown + `}]}}`,
			`{"tags": {` + secretOf + `[{"key": "a", "value": ` + unknown + `}, ` + asPairs + `]}}`},
		{pairs, `{"tags": [` + asPairs + `, {"key": "default", "value": "b"}]}`, `{"tags": [` + asPairs + `, {"key": "default", "value": "b"}]}`},
		{Placement{Property: "tags", Shape: CapitalPairs}, `{"tags": null}`,
			`{"tags": [{"Key": "plunge-stack", "Value": "p/s"}, {"Key": "plunge-urn", "Value": "t::n"}]}`},
		{kubernetesLabels, `{}`, `{"metadata": {"labels": {` + asMap + `}}}`},
		{kubernetesLabels, `{"metadata": {` + secretOf + `{"name": "n"}}}`, `{"metadata": {` + secretOf + `{"name": "n", "labels": {` + asMap + `}}}}`},
		{kubernetesLabels, `{"metadata": ` + unknown + `}`, ""},
		{pairs, `{"tags": ` + unknown + `}`, ""},
		{pairs, `{"tags": {"a": "b"}}`, ""},
	} {
		inputs := properties(t, c.before)
		require.Equal(t, c.after != "", c.placement.Write(inputs, sample), c.before)
		if c.after == "" {
			require.JSONEq(t, c.before, protojson.Format(inputs))
			continue
		}
		require.JSONEq(t, c.after, protojson.Format(inputs))
		require.Equal(t, sample, c.placement.Read(inputs))
	}
}

func TestCopiedMarkersAreDropped(t *testing.T) {
	inputs := properties(t, `{"spec": {"selector": {"app": "web", "plunge-urn-2": "x", `+asMap+`}}, "one": {"plunge-stack": "p/s"},
		"specs": [{"tags": {`+secretOf+`[`+asPairs+`, {"key": "a", "value": "b"}]}}]}`)
	Rewrite(inputs, nil)
	require.JSONEq(t, `{"spec": {"selector": {"app": "web"}}, "one": {"plunge-stack": "p/s"},
		"specs": [{"tags": {`+secretOf+`[{"key": "a", "value": "b"}]}}]}`, protojson.Format(inputs))
}

func TestFindingLiveMarkers(t *testing.T) {
	for _, c := range []struct {
		pkg     tokens.Type
		outputs string
		found   bool
	}{
		{"gcp", `{"labels": {}, "effectiveLabels": {` + secretOf + `{` + asMap + `}}}`, true},
		{"gcp", `{"labels": {` + asMap + `}, "effectiveLabels": {}}`, false},
		{"gcp", `{"resourceLabels": {` + asMap + `}}`, true},
		{"aws-native", `{"userPoolTags": {` + asMap + `}}`, true},
		{"aws-native", `{"tags": [` + asPairs + `]}`, true},
		{"aws-native", `{"__inputs": {"tags": [` + asPairs + `]}}`, false},
		{"aws", `{"tagsAll": {` + asMap + `}}`, false},
		{"kubernetes", `{"spec": {"template": {"metadata": {"labels": {` + asMap + `}}}}}`, false},
	} {
		_, tags := FamilyOf(c.pkg).Find(properties(t, c.outputs))
		require.Equal(t, map[bool]Tags{true: sample, false: {}}[c.found], tags, c.outputs)
	}
}

func TestConflicts(t *testing.T) {
	for config, want := range map[string]int{
		`{"ignoreTags": "{\"keyPrefixes\": [\"plunge-u\", \"plunger\", \"\"], \"keys\": [\"plunge\"]}"}`: 2,
		`{"defaultTags": [{"tags": {"Plunge-Stack": "x", "team": "plunge-"}}]}`:                          1,
		`{"defaultTags": {` + secretOf + `"{\"tags\": {\"plunge-x\": \"y\"}}"}}`:                         1,
		`{"defaultTags": ` + unknown + `, "ignoreTags": {"keyPrefixes": [` + unknown + `]}}`:             0,
		`{"region": "plunge-"}`: 0,
	} {
		require.Len(t, families["aws"].Conflicts(properties(t, config)), want, config)
	}
}

func TestGoogleCloud(t *testing.T) {
	const labels, effective = `"labels": {"type": 6, "optional": true}`, `, "effective_labels": {"type": 6, "computed": true}`
	mapping := func(effective string) string {
		return `{"resources": {
			"google_storage_bucket": {"tok": "gcp:a:Bucket", "fields": {"name": {"default": {"autonamed": true}}}},
			"google_container_cluster": {"tok": "gcp:a:Cluster"}, "google_cloud_identity_group": {"tok": "gcp:a:Group"},
			"google_other": {"tok": "gcp:a:Other"}, "google_compute_firewall": {"tok": "gcp:a:Firewall"}},
		"provider": {"resources": {
			"google_storage_bucket": {` + labels + effective + `}, "google_cloud_identity_group": {` + labels + `}, "google_other": {` + labels + `},
			"google_container_cluster": {"resource_labels": {"type": 6, "optional": true, "forceNew": true}}, "google_compute_firewall": {}}}}`
	}
	want := map[tokens.Type]any{
		"a:Bucket": gcpLabels, "a:Cluster": Placement{Property: "resourceLabels", Digests: true, CreateOnly: true},
		"a:Group": "not those of the object", "a:Other": "not those of the object", "a:Firewall": "no labels",
	}
	bucket, _ := checkTypes(t, "gcp", mapping(effective), want).Type("gcp:a:Bucket")
	require.Equal(t, Type{Native: "google_storage_bucket", Placement: gcpLabels, Name: NameInput{Path: "name"}}, bucket)
	want["a:Other"] = gcpLabels
	checkTypes(t, "gcp", mapping(""), want)
}

func TestAzure(t *testing.T) {
	few := Placement{Property: "tags", Raw: true, MaxTags: 15}
	checkTypes(t, "azure", `{"resources": {"azurerm_lb": {"tok": "azure:a:Balancer"}, "azurerm_cdn_profile": {"tok": "azure:a:Profile"}},
		"provider": {"resources": {"azurerm_lb": {"tags": {"type": 6, "optional": true}}, "azurerm_cdn_profile": {"tags": {"type": 6, "optional": true}}}}}`,
		map[tokens.Type]any{"a:Balancer": azureTags, "a:Profile": few})

	whole, wholeFew := azureTags, few
	whole.Resubmits, wholeFew.Resubmits = true, true
	const tags = `{"tags": {"type": "object", "additionalProperties": {"type": "string"}}}`
	checkTypes(t, "azure-native", `{"resources": {
		"azure-native:storage:Account": {"inputProperties": `+tags+`, "properties": `+tags+`},
		"azure-native:cdn:Profile": {"inputProperties": `+tags+`, "properties": `+tags+`},
		"azure-native:a:Blind": {"inputProperties": `+tags+`}, "azure-native:a:Bare": {"properties": `+tags+`},
		"azure-native:a:List": {"inputProperties": {"tags": {"type": "array", "items": {"type": "string"}}}, "properties": `+tags+`}}}`,
		map[tokens.Type]any{"storage:Account": whole, "cdn:Profile": wholeFew, "a:Blind": "read back", "a:Bare": "no tags", "a:List": "not a map"})
}

func TestAWSNative(t *testing.T) {
	entry := func(name, style, more string) string {
		return `"aws-native:a:` + strings.ReplaceAll(name, "::", "") + `": {"cf": "AWS::` + name + `", "tagsProperty": "tags", "tagsStyle": "` + style + `"` + more + `}`
	}
	pairs := func(change func(*Placement)) Placement {
		p := Placement{Property: "tags", Shape: Pairs}
		change(&p)
		return p
	}
	catalog := checkTypes(t, "aws-native", `{"resources": {`+strings.Join([]string{
		entry("Logs::LogGroup", "keyValueArray", `, "autoNamingSpec": {"sdkName": "logGroupName", "maxLength": 512}, "primaryIdentifier": ["logGroupName"]`),
		entry("SSM::Parameter", "stringMap", ""), entry("ECR::Repository", "keyValueArray", ""), entry("Glue::Schema", "keyValueArray", ""),
		entry("A::Listed", "keyValueArray", `, "createOnly": ["tags"]`), entry("AppFlow::Flow", "keyValueArray", ""),
		entry("A::Blind", "keyValueArray", `, "writeOnly": ["tags"]`), entry("AutoScaling::Group", "keyValueArrayWithExtraProperties", ""),
		entry("A::Bare", "none", ""), entry("SES::MailManagerRelay", "keyValueArray", ""),
	}, ",")+`}}`, map[tokens.Type]any{
		"a:LogsLogGroup": pairs(func(*Placement) {}), "a:SSMParameter": pairs(func(p *Placement) { p.Shape = Map }),
		"a:ECRRepository": pairs(func(p *Placement) { p.MaxValue = 255 }), "a:GlueSchema": pairs(func(p *Placement) { p.MaxTags = 10 }),
		"a:AListed": pairs(func(p *Placement) { p.CreateOnly = true }), "a:AppFlowFlow": pairs(func(p *Placement) { p.CreateOnly = true }),
		"a:ABlind": "read back", "a:AutoScalingGroup": "neither a map", "a:ABare": "no tags",
		"a:SESMailManagerRelay": pairs(func(p *Placement) { p.NoSpaces = true }),
	})
	logs, _ := catalog.Type("aws-native:a:LogsLogGroup")
	require.Equal(t, NameInput{Path: "logGroupName", MaxLength: 512, Identifies: true, IsID: true}, logs.Name)
}

func TestKubernetes(t *testing.T) {
	custom := kubernetesLabels
	custom.Resubmits = true
	checkTypes(t, "kubernetes", "", map[tokens.Type]any{
		"core/v1:ConfigMap": kubernetesLabels, "example.com/v1:AllowList": custom, "helm.cattle.io/v1:HelmChart": custom,
		"core/v1:ConfigMapPatch": "Patch", "example.com/v1:WidgetPatch": "Patch", "helm.sh/v3:Release": "Helm", "yaml:ConfigFile": "YAML",
		"core/v1:ConfigMapList": "not a stored object", "authentication.k8s.io/v1:TokenRequest": "not a stored object",
	})
}
