package markers

import (
	"encoding/json"
	"regexp"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/props"
)

const (
	jsonKey   = `"plunge-(?:stack|store|urn(?:-[2-4])?)"`
	jsonValue = `"(?:[^"\\]|\\.)*"`
	// jsonMarker is a member of a map, or an item in a list of keys and values.
	jsonMarker = `(?:` + jsonKey + `\s*:\s*` + jsonValue + `|\{\s*"[kK]ey"\s*:\s*` + jsonKey + `\s*,\s*"[vV]alue"\s*:\s*` + jsonValue + `\s*\})`
)

// markersInJSON are removed in this order, so that each marker takes one comma with it, and the rest keeps its layout.
var markersInJSON = []*regexp.Regexp{
	regexp.MustCompile(`\s*,\s*` + jsonMarker), regexp.MustCompile(jsonMarker + `\s*,\s*`), regexp.MustCompile(`\s*` + jsonMarker + `\s*`),
}

// DropFromJSON takes the markers out of each JSON text among news in which a program has written another resource's tags.
// A text that olds has already stays as it is, so that an upgrade of plunge changes no object.
func DropFromJSON(olds, news *structpb.Struct) {
	props.Walk(news, func(value *structpb.Value) {
		text := value.GetStringValue()
		if !strings.Contains(text, `"`+StackKey+`"`) || !strings.Contains(text, `"`+URNKey+`"`) || !json.Valid([]byte(text)) {
			return
		}
		isDeployed := false
		props.Walk(olds, func(old *structpb.Value) { isDeployed = isDeployed || old.GetStringValue() == text })
		if isDeployed {
			return
		}
		for _, marker := range markersInJSON {
			text = marker.ReplaceAllString(text, "")
		}
		if json.Valid([]byte(text)) {
			value.Kind = &structpb.Value_StringValue{StringValue: text}
		}
	})
}
