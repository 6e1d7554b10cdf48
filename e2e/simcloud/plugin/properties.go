package plugin

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// effectiveLabels is where pulumi-gcp has an object's live labels.
const effectiveLabels = "effectiveLabels"

// describe is the object that inputs ask for.
func (s *server) describe(urn, id string, inputs *structpb.Struct) (kind, simcloud.Object, error) {
	k, err := kindOf(urn)
	object := simcloud.Object{
		Region: s.regionOf(k, inputs), Kind: k.terraform, ID: id, Name: text(inputs, "name"), Zone: text(inputs, "zone"), Value: text(inputs, "value"),
		Tags: map[string]string{},
	}
	maps.Copy(object.Tags, s.defaultTags)
	maps.Copy(object.Tags, tagsOf(k, inputs))
	switch {
	case k.maxTags > 0 && len(object.Tags) > k.maxTags:
		err = fmt.Errorf("BadRequest: the object takes %d tags", k.maxTags)
	case k.pkg == "gcp":
		err = simcloud.CheckLabels(object.Tags)
	case k.pkg == "" || k.pkg == "aws-native":
		err = errors.Join(err, simcloud.CheckTags(object.Tags, k.reservesValues))
	}
	return k, object, err
}

func tagsOf(k kind, properties *structpb.Struct) map[string]string {
	tags, holder := map[string]string{}, plain(properties.GetFields()[k.tagsProperty()])
	for key, value := range holder.GetStructValue().GetFields() {
		tags[key] = plain(value).GetStringValue()
	}
	for _, item := range holder.GetListValue().GetValues() {
		if pair := plain(item).GetStructValue(); k.pairs {
			tags[text(pair, "key")] = text(pair, "value")
		}
	}
	return tags
}

// defaultTags takes the setting as a map, or as the JSON that most languages send.
func defaultTags(config *structpb.Struct) map[string]string {
	var setting struct{ Tags map[string]string }
	value := plain(config.GetFields()["defaultTags"])
	encoded := []byte(value.GetStringValue())
	if value.GetStructValue() != nil {
		encoded, _ = value.MarshalJSON()
	}
	// Most configurations have none.
	_ = json.Unmarshal(encoded, &setting)
	return setting.Tags
}

func arnOf(object simcloud.Object) string {
	return fmt.Sprintf("arn:sim:%s:%s:%s", object.Kind, object.Region, object.ID)
}

// outputsOf is an object as properties. known has what the cloud does not tell, and what is secret.
func (s *server) outputsOf(object simcloud.Object, known *structpb.Struct) *structpb.Struct {
	k := kinds[slices.IndexFunc(kinds, func(k kind) bool { return k.terraform == object.Kind })]
	outputs := withFields(known)
	delete(outputs.Fields, defaultsKey)
	set := func(key string, live *structpb.Value, empty bool) {
		switch old := outputs.Fields[key]; {
		case proto.Equal(deepPlain(old), live):
		case empty:
			delete(outputs.Fields, key)
		case plain(old) != old:
			old.GetStructValue().Fields["value"] = live
		default:
			outputs.Fields[key] = live
		}
	}
	tags, configured := map[string]string{}, tagsOf(k, known)
	for key, value := range object.Tags {
		if _, isConfigured := configured[key]; isConfigured || k.pkg != "gcp" && s.defaultTags[key] != value {
			tags[key] = value
		}
	}
	if (k.tags != terraformList || k.pairs) && (len(tags) == 0 || !maps.Equal(tags, configured)) {
		set(k.tagsProperty(), tagsValue(k, tags), len(tags) == 0)
	}
	if k.pkg == "gcp" {
		outputs.Fields[effectiveLabels] = structpb.NewStructValue(&structpb.Struct{Fields: map[string]*structpb.Value{
			sig.Key: structpb.NewStringValue(sig.Secret), "value": tagsValue(k, object.Tags),
		}})
	}
	set("name", structpb.NewStringValue(object.Name), object.Name == "")
	set("zone", structpb.NewStringValue(object.Zone), object.Zone == "")
	set("value", structpb.NewStringValue(object.Value), object.Value == "")
	set("arn", structpb.NewStringValue(arnOf(object)), k.hasNoARN)
	return outputs
}

func tagsValue(k kind, tags map[string]string) *structpb.Value {
	asMap, asPairs := withFields(nil), &structpb.ListValue{}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		asMap.Fields[key] = structpb.NewStringValue(tags[key])
		asPairs.Values = append(asPairs.Values, structpb.NewStructValue(&structpb.Struct{Fields: map[string]*structpb.Value{
			"key": structpb.NewStringValue(key), "value": asMap.Fields[key],
		}}))
	}
	if k.pairs {
		return structpb.NewListValue(asPairs)
	}
	return structpb.NewStructValue(asMap)
}

// withFields returns a copy that can be added to.
func withFields(properties *structpb.Struct) *structpb.Struct {
	if len(properties.GetFields()) == 0 {
		return &structpb.Struct{Fields: map[string]*structpb.Value{}}
	}
	return proto.CloneOf(properties)
}

// plain looks inside a secret.
func plain(value *structpb.Value) *structpb.Value {
	if fields := value.GetStructValue().GetFields(); fields[sig.Key].GetStringValue() == sig.Secret {
		return plain(fields["value"])
	}
	return value
}

// deepPlain also looks inside a map's values, and takes an empty map for none.
func deepPlain(value *structpb.Value) *structpb.Value {
	if value = plain(value); value.GetStructValue() == nil {
		return value
	}
	inner := withFields(value.GetStructValue())
	for key := range inner.Fields {
		inner.Fields[key] = plain(inner.Fields[key])
	}
	if len(inner.Fields) == 0 {
		return nil
	}
	return structpb.NewStructValue(inner)
}

func text(properties *structpb.Struct, key string) string {
	return plain(properties.GetFields()[key]).GetStringValue()
}
