package readers

import (
	"reflect"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/records"
)

// Change is what a run does to one object or output.
type Change struct {
	Kind string
	// IsUnsure is set if a preview shows the change only because a value is not known yet.
	IsUnsure bool
}

// ChangedOutputs returns the outputs of old that are gone or different in next. A secret that cannot be decrypted counts as
// unchanged, as does each one in a preview's events, for which decrypt is nil.
func ChangedOutputs(old, next map[string]any, decrypt records.Decrypt) map[string]Change {
	changed := map[string]Change{}
	for name, value := range old {
		if value == nil {
			continue
		}
		if next[name] == nil {
			changed[name] = Change{Kind: protocol.OutputRemoved}
		} else if found := compare(value, next[name], decrypt); found != same {
			changed[name] = Change{Kind: protocol.OutputChanged, IsUnsure: found == notKnownYet}
		}
	}
	return changed
}

// comparison is the result of comparing two values. That of a list or a map is the greatest of its parts'.
type comparison int

const (
	same comparison = iota
	notKnownYet
	different
)

func compare(old, next any, decrypt records.Decrypt) (found comparison) {
	if reflect.DeepEqual(old, next) {
		return same
	}
	if next == plugin.UnknownStringValue {
		return notKnownYet
	}
	for _, side := range []*any{&old, &next} {
		if isSecretValue(*side) {
			inner, ok := openSecret((*side).(map[string]any), false, decrypt)
			if *side = inner; !ok {
				return same
			}
		}
	}
	switch next := next.(type) {
	case string:
		// An event masks a secret inside a string too.
		if next == old || strings.Contains(next, "[secret]") {
			return same
		}
	case []any:
		if old, ok := old.([]any); ok && len(old) == len(next) {
			for i := range old {
				found = max(found, compare(old[i], next[i], decrypt))
			}
			return found
		}
	case map[string]any:
		if old, ok := old.(map[string]any); ok {
			return compareMaps(old, next, decrypt)
		}
	default:
		if reflect.DeepEqual(old, next) {
			return same
		}
	}
	return different
}

func compareMaps(old, next map[string]any, decrypt records.Decrypt) (found comparison) {
	// An event leaves out an asset's text.
	if old[sig.Key] == sig.AssetSig || old[sig.Key] == sig.ArchiveSig {
		return compare(old["hash"], next["hash"], decrypt)
	}
	for key := range old {
		found = max(found, compare(old[key], next[key], decrypt))
	}
	for key := range next {
		if _, isOld := old[key]; !isOld && next[key] != nil {
			return different
		}
	}
	return found
}
