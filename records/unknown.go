package records

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// unknownFields are the members of a JSON object that its Go type has no field for.
type unknownFields map[string]json.RawMessage

// unmarshalKeeping decodes a JSON object into known, and returns the members that known has no field for.
func unmarshalKeeping[T any](data []byte, known *T) (unknownFields, error) {
	// There are nearly always no unknown members, and then one strict pass is enough.
	strict := json.NewDecoder(bytes.NewReader(data))
	if strict.DisallowUnknownFields(); strict.Decode(known) == nil {
		return nil, nil
	}
	if err := json.Unmarshal(data, known); err != nil {
		return nil, err
	}
	var members unknownFields
	if err := json.Unmarshal(data, &members); err != nil {
		return nil, err
	}
	for _, name := range jsonNames(reflect.TypeFor[T]()) {
		delete(members, name)
	}
	if len(members) == 0 {
		return nil, nil
	}
	return members, nil
}

// marshalWith encodes known as a JSON object, and adds the unknown members to it.
func marshalWith(known any, unknown unknownFields) ([]byte, error) {
	data, err := json.Marshal(known)
	if err != nil || len(unknown) == 0 {
		return data, err
	}
	members, err := json.Marshal(unknown)
	if err != nil {
		return nil, err
	}
	// Every known type has a member that is always written, so neither object is empty.
	return slices.Concat(data[:len(data)-1], []byte(","), members[1:]), nil
}

var jsonNamesByType sync.Map

func jsonNames(t reflect.Type) []string {
	if names, ok := jsonNamesByType.Load(t); ok {
		return names.([]string)
	}
	var names []string
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		names = append(names, name)
	}
	jsonNamesByType.Store(t, names)
	return names
}
