package records

import (
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	json "github.com/go-json-experiment/json/v1"
)

// This package encodes and decodes with github.com/go-json-experiment/json, the Go team's successor to encoding/json. Its v1
// package has the same rules, and can decode a nested value in the same pass as the text around it. A type here that has JSON
// methods therefore has both kinds: the streaming ones, which that library calls, and the ordinary ones for callers that
// use encoding/json.

// unknownFields are the members of a JSON object that its Go type has no field for.
type unknownFields map[string]jsontext.Value

// withUnknown is a JSON object, split into the members that a struct has fields for and the rest.
//
//nolint:staticcheck // the linter knows only the tag options of encoding/json
type withUnknown[T any] struct {
	Known   *T            `json:",embed"`
	Unknown unknownFields `json:",embed"`
}

// decodeKeeping decodes the next JSON object into known, and returns the members that known has no field for.
func decodeKeeping[T any](decoder *jsontext.Decoder, known *T) (unknownFields, error) {
	object := withUnknown[T]{Known: known}
	// With encoding/json's way of reporting errors, the object would first be scanned a second time.
	err := jsonv2.UnmarshalDecode(decoder, &object, json.ReportErrorsWithLegacySemantics(false))
	return object.Unknown, err
}

// encodeWith encodes known as a JSON object, and adds the unknown members to it.
func encodeWith[T any](encoder *jsontext.Encoder, known *T, unknown unknownFields) error {
	return jsonv2.MarshalEncode(encoder, withUnknown[T]{known, unknown})
}
