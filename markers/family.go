package markers

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/props"
)

// Source says where to learn which of a provider's types take markers.
type Source int

// The sources.
const (
	// ByToken means that a type's token is enough, and the provider need not be asked.
	ByToken Source = iota
	// Mapping is the reply to GetMapping([MappingKey]).
	Mapping
	// Schema is the reply to GetSchema.
	Schema
	// Metadata is the file at [Family.MetadataURL].
	Metadata
)

// Family is what plunge knows about marking the resources of one provider package, such as aws. Each family is
// registered by a file of its own in this package.
type Family struct {
	Package string
	Source  Source
	// MetadataURL has %s for the provider's version.
	MetadataURL string
	// Usual is where most of its types have their markers.
	Usual Placement

	// parse reads the source's data. A [ByToken] family has byToken in its place.
	parse   func([]byte) (map[tokens.Type]Type, error)
	byToken func(tokens.Type) Type
	// live is given the names of an object's outputs, and returns those that may hold its live tags, the most reliable
	// first. If it is nil, that is Usual's property.
	live func(outputs []string) []string
	// maxTags is how many tags most types take, if there is a limit.
	maxTags int
	// defaults, ignoredKeys and ignoredPrefixes are the paths, in the provider's configuration, of its default tags and
	// of the tag keys and prefixes that it ignores.
	defaults, ignoredKeys, ignoredPrefixes string
	// resume, if set, is [Family.RestoreOutputs].
	resume func(outputs *structpb.Struct)
	// keepLive, if set, is [Family.KeepLive], and retagEnvironment is [Family.RetagEnvironment].
	keepLive         func(inputs, outputs *structpb.Struct)
	retagEnvironment []string
}

var families = map[string]*Family{}

// register adds a family to those that plunge marks.
func register(family *Family) *Family { //nolint:unparam // the result lets each family's file call it in a declaration
	families[family.Package] = family
	return family
}

// FamilyOf returns the family of a resource's or a provider's type, or nil if plunge does not mark its objects.
func FamilyOf(resourceType tokens.Type) *Family {
	pkg, _, _ := strings.Cut(strings.TrimPrefix(string(resourceType), "pulumi:providers:"), ":")
	return families[pkg]
}

// InFamily reports whether plunge marks the objects of a type's provider.
func InFamily(resourceType tokens.Type) bool {
	return FamilyOf(resourceType) != nil && !strings.HasPrefix(string(resourceType), "pulumi:")
}

// LivePaths lists, given the names of an object's outputs, the paths at which they may have its live tags.
func (f *Family) LivePaths(outputs []string) []string {
	if f.live == nil {
		return []string{f.Usual.Property}
	}
	return f.live(outputs)
}

// Find returns the markers among an object's outputs or inputs, and where they are. If there are none, it returns the
// family's usual placement and empty tags. It does not see markers that [Family.Hide] has moved. It needs no catalog, so
// the placement lacks what is particular to the type, such as its limits.
func (f *Family) Find(properties *structpb.Struct) (Placement, Tags) {
	for _, path := range f.LivePaths(props.Names(properties)) {
		tagsValue := props.At(properties, path)
		if tags := markersIn(tagsValue); len(tags) > 0 {
			placement := f.Usual
			placement.Property, placement.Shape = path, shapeOf(tagsValue)
			return placement, tags
		}
	}
	return f.Usual, Tags{}
}

// RestoreOutputs repairs the outputs of a marked object that was read by its ID alone. It puts back what the provider would
// have remembered from creating the object, such as the Kubernetes field manager.
func (f *Family) RestoreOutputs(outputs *structpb.Struct) {
	if f.resume != nil {
		f.resume(outputs)
	}
}

// KeepLive copies into inputs the live values that an update with those inputs would silently remove from the object,
// although no diff shows it.
func (f *Family) KeepLive(inputs, outputs *structpb.Struct) {
	if f.keepLive != nil {
		f.keepLive(inputs, outputs)
	}
}

// UpdateStrips reports whether an update in this family can silently remove live values, so that [Family.KeepLive] is
// needed.
func (f *Family) UpdateStrips() bool { return f.keepLive != nil }

// RetagEnvironment returns the environment variables that the provider needs in order to overwrite markers that someone
// else wrote. plunge claim and plunge release, which change only an object's markers, start the provider with them.
func (f *Family) RetagEnvironment() []string { return slices.Clone(f.retagEnvironment) }

// For returns the markers of one resource, or else why it cannot take them. config is its provider's configuration,
// whose default tags count against the type's limit. The store's marker is left out if store is empty, or if there is
// room only for the others.
func (f *Family) For(urn resource.URN, store string, p Placement, inputs, config *structpb.Struct) (tags Tags, whyNot string) {
	tags, err := p.For(urn)
	if err != nil {
		return nil, err.Error()
	}
	return f.Fit(tags, store, p, inputs, config)
}

// Fit is [Family.For] for markers whose values are already known, such as those that an object has.
func (f *Family) Fit(tags Tags, store string, p Placement, inputs, config *structpb.Struct) (_ Tags, whyNot string) {
	tags = tags.WithStore("")
	tagsValue := props.At(inputs, p.Property)
	if !p.fits(tagsValue) && !props.IsUnknown(tagsValue) {
		return nil, "its tags do not have the shape that the provider's schema gives"
	}
	others := f.otherTags(p, inputs, config)
	switch limit, needed := cmp.Or(p.MaxTags, f.maxTags), len(others)+len(tags); {
	case limit == 0 || needed < limit:
		return tags.WithStore(store), ""
	case needed == limit:
		return tags, ""
	default:
		return nil, fmt.Sprintf("it has %d tags, defaults included, and its type takes %d: no room for %d markers", len(others), limit, len(tags))
	}
}

// HasOtherTags reports whether an object would have tags even without its markers.
func (f *Family) HasOtherTags(p Placement, inputs, config *structpb.Struct) bool {
	return len(f.otherTags(p, inputs, config)) > 0
}

func (f *Family) otherTags(p Placement, inputs, config *structpb.Struct) map[string]*structpb.Value {
	others := otherTagsIn(props.At(inputs, p.Property))
	maps.Copy(others, f.defaultTags(config))
	return others
}

func (f *Family) defaultTags(config *structpb.Struct) map[string]*structpb.Value {
	all := map[string]*structpb.Value{}
	for _, tagsValue := range props.Settings(config, f.defaults) {
		maps.Copy(all, tagsIn(tagsValue))
	}
	return all
}

// Conflicts describes each setting of a provider's that would hide or override the markers.
func (f *Family) Conflicts(config *structpb.Struct) (conflicts []string) {
	for _, key := range slices.Sorted(maps.Keys(f.defaultTags(config))) {
		if strings.HasPrefix(strings.ToLower(key), KeyPrefix) {
			conflicts = append(conflicts, fmt.Sprintf("%s has %q, which would override a marker", f.defaults, key))
		}
	}
	for _, path := range []string{f.ignoredKeys, f.ignoredPrefixes} {
		for _, value := range props.Settings(config, path) {
			rule := value.GetStringValue()
			if strings.HasPrefix(rule, KeyPrefix) || path == f.ignoredPrefixes && strings.HasPrefix(KeyPrefix, rule) {
				conflicts = append(conflicts, fmt.Sprintf("%s has %q, which would hide a marker", path, rule))
			}
		}
	}
	return conflicts
}
