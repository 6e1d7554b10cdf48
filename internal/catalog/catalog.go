// Package catalog has what plunge knows about each resource type of the AWS, Azure and Google Cloud providers, beyond what a running
// provider says of it: how its objects are listed, how their IDs are formed, what their names may be, and in what ways they are unusual.
//
// Nearly all of that is in types.jsonl, which `go generate` builds from the providers and their SDKs. What no schema says is in
// exceptions.go, and is laid over it. A type that is in neither gets the zero [Entry], and so the general rules.
//
// The package has only facts. Package listers works out IDs from them, and package autoname names.
package catalog

//go:generate go run ../../e2e/catalogen -write types.jsonl

import (
	_ "embed"
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Entry is what is known about one type.
type Entry struct {
	// Type is the Terraform type for the packages aws, azure and gcp, the CloudFormation type for aws-native, and Pulumi's token
	// for the others. It comes first, so that a line of the generated file can be found without being decoded.
	Type string `json:"type"`
	// Token is the type's token in the provider's SDK.
	Token string `json:"token,omitempty"`

	// Forms are the ways in which an object's ID is formed. The first that fits is used.
	Forms []Form `json:"forms,omitempty"`
	// Listed is set if the cloud's listing is known to have the type's objects, and a form gives their IDs.
	Listed bool `json:"listed,omitempty"`
	// Shown says what shows that the forms are right.
	Shown Evidence `json:"shown,omitempty"`
	// CrashesIfAbsent is set if the provider ends when it is asked to read an ID that no object has.
	CrashesIfAbsent bool `json:"crashesIfAbsent,omitempty"`

	Name Name `json:"name,omitzero"`
	Kinds
}

// Form relates the cloud's name for an object to the ID by which its provider reads it.
type Form struct {
	// Listed is the shape of the name in a listing: an ARN's service and resource with a colon between them, an Azure resource ID, or a
	// Google Cloud resource name with only the first word of its host. It is empty for a form that only inputs can fill.
	Listed Shape `json:"listed,omitempty"`
	// IDs are the shapes that the ID may have, the likeliest first. If there are none, the ID has the shape of Listed.
	IDs []Shape `json:"ids,omitempty"`
	// NoRegion is set for an AWS object whose ARN names no region.
	NoRegion bool `json:"noRegion,omitempty"`
}

// Evidence is a way in which a type's forms have been shown to be right.
type Evidence string

const (
	// ByProvider means that the real provider has accepted such an ID, and has asked a stand-in cloud for that very object.
	ByProvider Evidence = "provider"
	// BySchema means that the form is the identifier which the type's schema states.
	BySchema Evidence = "schema"
)

// Name says what an object's name may be. A name that is a part of the ID is unique, and needs no entry to say so.
type Name struct {
	// Unique is set if two objects cannot have one name, although the name is not a part of the ID.
	Unique bool `json:"unique,omitempty"`
	// Global is set if all of the cloud's customers share one set of names.
	Global bool `json:"global,omitempty"`
	// Reserved is set if a name cannot be used again for some time after its object is deleted.
	Reserved bool `json:"reserved,omitempty"`
	// MaxLength is zero if no limit is known.
	MaxLength int `json:"maxLength,omitempty"`
	// Others are the characters that are allowed besides ASCII letters and digits. It is empty if they are not known.
	Others string `json:"others,omitempty"`
	Lower  bool   `json:"lower,omitempty"`
}

// Kinds are the ways in which a type may differ from most.
type Kinds struct {
	// NeverMarked is set for a type that has tags, but on which a marker would do harm or mean nothing. It is the reason.
	NeverMarked string `json:"neverMarked,omitempty"`
	// Adopts is set if a create only takes up an object that exists, and that others may have too.
	Adopts bool `json:"adopts,omitempty"`
	// OverwritesNeighbors is set if the cloud writes an object's tags over those of objects that other resources have.
	OverwritesNeighbors bool `json:"overwritesNeighbors,omitempty"`
	// Resubmits is set if any update, even of the tags alone, runs something again.
	Resubmits bool `json:"resubmits,omitempty"`
	// OnTakenName says what a create does if an object has its name already.
	OnTakenName OnTakenName `json:"onTakenName,omitempty"`
	// AlwaysLeft is set if a delete leaves the object in the cloud. LeftWith is an input that has this effect if it is true.
	AlwaysLeft bool   `json:"alwaysLeft,omitempty"`
	LeftWith   string `json:"leftWith,omitempty"`
	// Expires is set if an object removes itself when it has done its work. If ExpiresWith lists inputs, only an object that sets one of
	// them does.
	Expires     bool     `json:"expires,omitempty"`
	ExpiresWith []string `json:"expiresWith,omitempty"`
}

// OnTakenName is what a create does if an object has its name already. It is empty if that is not known.
type OnTakenName string

// What a create can do with a name that is taken.
const (
	Fails     OnTakenName = "fails"
	TakesOver OnTakenName = "takesOver"
)

//go:embed types.jsonl
var generated string

// lines has each line of the generated file, by its type. typesByToken has each type, by the results of [normalized] for its tokens.
var lines, typesByToken = sync.OnceValue(indexLines), sync.OnceValue(indexTokens)

func indexLines() map[string]string {
	index := map[string]string{}
	for line := range strings.Lines(generated) {
		index[firstValue(line, "type")] = line
	}
	return index
}

func indexTokens() map[string]string {
	index := map[string]string{}
	for _, native := range slices.Sorted(maps.Keys(lines())) {
		index[normalized(firstValue(lines()[native], "token"))] = native
	}
	// Pulumi's dynamic bridge makes a token out of the Terraform type.
	for native := range lines() {
		if prefix, name, _ := strings.Cut(native, "_"); packages[prefix] != "" {
			index[packages[prefix]+":"+strings.ReplaceAll(name, "_", "")] = native
		}
	}
	return index
}

// packages has Pulumi's package for each Terraform provider's prefix.
var packages = map[string]string{"aws": "aws", "azurerm": "azure", "google": "gcp"}

// firstValue returns the first text that a line has under that key. It spares each command the decoding of thousands of lines.
func firstValue(line, key string) string {
	_, rest, _ := strings.Cut(line, `"`+key+`":"`)
	value, _, _ := strings.Cut(rest, `"`)
	return value
}

// normalized returns the same text for a type's token in a provider's own SDK and in Pulumi's dynamic bridge, where the two differ only
// in how they are split: aws:emr/cluster:Cluster and aws:index/emrCluster:EmrCluster both give "aws:emrcluster". It drops an API version.
func normalized(token string) string {
	pkg, rest, _ := strings.Cut(token, ":")
	module, name, _ := strings.Cut(rest, ":")
	if module, _, _ = strings.Cut(module, "/"); module == "index" {
		module = ""
	}
	return strings.ToLower(pkg + ":" + module + name)
}

var entries sync.Map

// Of returns the entry of a type, which is named as in [Entry.Type]. The caller must not change its slices.
func Of(native string) Entry {
	if known, ok := entries.Load(native); ok {
		return known.(Entry)
	}
	entry := Entry{Type: withoutAPIVersion(native)}
	if line, ok := lines()[entry.Type]; ok {
		// The generator wrote the line from an Entry, and a test decodes each one.
		_ = json.Unmarshal([]byte(line), &entry)
	}
	entry.apply(formExceptions)
	entry.apply(otherExceptions)
	entries.Store(native, entry)
	return entry
}

// withoutAPIVersion drops the API version that may follow the module in a token of azure-native.
func withoutAPIVersion(native string) string {
	before, rest, hasVersion := strings.Cut(native, "/")
	if _, name, _ := strings.Cut(rest, ":"); hasVersion && strings.HasPrefix(native, "azure-native:") {
		return before + ":" + name
	}
	return native
}

// OfToken returns the entry of a type that is known only by Pulumi's token, as where no provider is running. isKnown is unset if the
// generated file lacks the token, and the entry's Type is then the token itself.
func OfToken(token string) (_ Entry, isKnown bool) {
	if native, ok := typesByToken()[normalized(token)]; ok {
		return Of(native), true
	}
	return Of(token), false
}

// All yields the entries of the generated types that begin with prefix, such as "google_", in order.
func All(prefix string) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for line := range strings.Lines(generated) {
			if native := firstValue(line, "type"); strings.HasPrefix(native, prefix) && !yield(Of(native)) {
				return
			}
		}
	}
}

// IDShapes returns the shapes that the form's ID may have, the likeliest first.
func (f Form) IDShapes() []Shape {
	if len(f.IDs) == 0 {
		return []Shape{f.Listed}
	}
	return f.IDs
}

// LeavingInputs are all the values that [Kinds.LeftWith] can have.
var LeavingInputs = []string{"skipDestroy", "retainOnDelete", "preserve"}
