package markers

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/catalog"
	"github.com/plunge-iac/plunge/internal/props"
)

// Expires reports whether an object with those inputs removes itself when it has done its work. If such an object is
// gone, that is not drift, and to create it again would run the work again.
func (f *Family) Expires(resourceType tokens.Type, inputs *structpb.Struct) bool {
	// A refresh may store the zero value of an input that the program never set.
	isSet := func(path string) bool {
		return slices.ContainsFunc(props.Settings(inputs, path), func(value *structpb.Value) bool {
			live := value.AsInterface()
			// Zero counts as set only in Kubernetes, the one ByToken family. It removes a Job with a time to live of zero
			// as soon as the Job finishes.
			return live != "" && (live != 0.0 || f.Source == ByToken)
		})
	}
	entry, _ := catalog.OfToken(string(resourceType))
	return entry.Expires && (len(entry.ExpiresWith) == 0 || slices.ContainsFunc(entry.ExpiresWith, isSet))
}
