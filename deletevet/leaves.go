package deletevet

import (
	"slices"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/catalog"
	"github.com/plunge-iac/plunge/internal/props"
)

// LeavesObject reports whether a provider's delete leaves the object in the cloud, as Pulumi's retainOnDelete option does.
//
// pkg is the Pulumi package, such as "aws". terraformType returns the type's name in the bridged Terraform provider, such
// as "aws_lambda_function", without the "_legacy" suffix that the bridge adds to some. property returns the value that
// the resource's state has for a property, or nil. Both functions can be costly, so they are called only as needed.
func LeavesObject(pkg string, terraformType func() string, property func(name string) *structpb.Value) bool {
	isOn := func(name string) bool { return props.Unwrap(property(name)).GetBoolValue() }
	switch pkg {
	case "gcp":
		return props.Unwrap(property("deletionPolicy")).GetStringValue() == "ABANDON" || catalog.Of(terraformType()).AlwaysLeft
	case "aws":
		if !slices.ContainsFunc(catalog.LeavingInputs, isOn) {
			return false
		}
		setting := catalog.Of(terraformType()).LeftWith
		return setting != "" && isOn(setting)
	}
	return false
}
