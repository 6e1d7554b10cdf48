package listers_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/listers"
)

var fuzzedScope = listers.Scope{Partition: "aws", Region: "eu-west-1", Zone: "eu-west-1-b", Account: "111122223333", Namespace: "team"}

// namedTypes have objects whose IDs follow from their names. ref is what the cloud lists an object as, with NAME for its name.
var namedTypes = []struct{ pkg, native, input, ref string }{
	{"aws", "aws_sqs_queue", "name", "arn:aws:sqs:eu-west-1:111122223333:NAME"},
	{"aws", "aws_sns_topic", "name", "arn:aws:sns:eu-west-1:111122223333:NAME"},
	{"aws", "aws_s3_bucket", "bucket", "arn:aws:s3:::NAME"},
	{"aws", "aws_iam_role", "name", "arn:aws:iam::111122223333:role/NAME"},
	{"aws", "aws_iam_policy", "name", "arn:aws:iam::111122223333:policy/NAME"},
	{"aws", "aws_cloudwatch_log_group", "name", "arn:aws:logs:eu-west-1:111122223333:log-group:NAME"},
	{"aws", "aws_cloudwatch_event_rule", "name", "arn:aws:events:eu-west-1:111122223333:rule/NAME"},
	{"aws", "aws_ssm_parameter", "name", "arn:aws:ssm:eu-west-1:111122223333:parameter/NAME"},
	{"aws-native", "AWS::SNS::Topic", "topicName", "arn:aws:sns:eu-west-1:111122223333:NAME"},
	{"azure", "azurerm_resource_group", "name", "/subscriptions/111122223333/resourcegroups/NAME"},
	{"azure-native", "azure-native:resources:ResourceGroup", "resourceGroupName", "/subscriptions/111122223333/resourceGroups/NAME"},
	{"gcp", "google_storage_bucket", "name", "//storage.googleapis.com/NAME"},
	{"gcp", "google_pubsub_topic", "name", "//pubsub.googleapis.com/projects/111122223333/topics/NAME"},
	{"kubernetes", "kubernetes:core/v1:ConfigMap", "metadata.name", "core/v1:ConfigMap team/NAME"},
}

// Whatever a cloud lists, and whatever type it is taken for, each ID is text that can be sent to a provider.
func FuzzListedIDs(f *testing.F) {
	for _, c := range namedTypes {
		f.Add(c.pkg, c.native, strings.Replace(c.ref, "NAME", "İ/{name}:é", 1))
	}
	f.Add("aws", "aws_new_thing", "arn:aws:new:us-west-2::thing/")
	f.Add("azure", "azurerm_mssql_database", "/subscriptions/s/resourceGroups/İ/providers/microsoft.sql/servers/s/databases/d")
	f.Add("azure", "azurerm_new_thing", "/subscriptions/s/İ/a/providers/microsoft.é/b")
	f.Add("gcp", "google_new_thing", "//new.googleapis.com/")
	f.Add("kubernetes", "kubernetes:a", " ")
	f.Fuzz(func(t *testing.T, pkg, native, ref string) {
		if !utf8.ValidString(native) || !utf8.ValidString(ref) {
			return
		}
		object := listers.Object{Ref: ref}
		for _, native := range append(listers.NativeTypes(pkg, object), native) {
			require.True(t, utf8.ValidString(native), "%q", native)
			for _, id := range allIDs(listers.Type{Package: pkg, Native: native}, object) {
				require.NotEmpty(t, id, "an ID of %s", native)
				require.True(t, utf8.ValidString(id), "%q", id)
			}
		}
	})
}

// The ID that a name gives is among those of the object's listing, and no other name gives it.
func FuzzNamedIDs(f *testing.F) {
	for i := range namedTypes {
		f.Add(uint8(i), "Jobs-é.fifo", "{name}")
		f.Add(uint8(i), "a@b", "a")
	}
	// A slash or a colon parts the names in an ID, and no cloud has a name with a space or a control character in all these types.
	plainName := regexp.MustCompile(`^[^/:\s\p{C}]+$`)
	f.Fuzz(func(t *testing.T, index uint8, name, other string) {
		if !plainName.MatchString(name) || !plainName.MatchString(other) || !utf8.ValidString(name) {
			return
		}
		c := namedTypes[int(index)%len(namedTypes)]
		kind := listers.Type{Package: c.pkg, Native: c.native}
		idFor := func(name string) string {
			return kind.IDFor(func(path ...string) string {
				if strings.Join(path, ".") == c.input {
					return name
				}
				return ""
			}, fuzzedScope)
		}
		object := listers.Object{Ref: strings.Replace(c.ref, "NAME", name, 1)}
		require.Contains(t, allIDs(kind, object), idFor(name))
		require.Equal(t, name == other, idFor(name) == idFor(other))
		if natives := listers.NativeTypes(c.pkg, object); natives != nil {
			require.True(t, slices.Contains(natives, c.native), "%q", natives)
		}
	})
}

func allIDs(kind listers.Type, object listers.Object) []string {
	readings := kind.ReadingsOf(object, nil, fuzzedScope)
	return append(readings.IDs, readings.Guesses...)
}
