package records

import (
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

// CanonicalID returns an object's ID in the one spelling by which IDs are compared. Azure ignores the letter case of
// a resource's path, and does not keep it. Every other ID is taken as it is.
func CanonicalID(resourceType tokens.Type, id string) string {
	if IsAzurePath(resourceType, id) {
		return strings.ToLower(id)
	}
	return id
}

// IsAzurePath reports whether an ID is a path in Azure Resource Manager. It is false for every AWS type, because a
// name on AWS may begin with "/subscriptions/" too, and its letter case matters.
func IsAzurePath(resourceType tokens.Type, id string) bool {
	if !strings.HasPrefix(id, "/") || strings.HasPrefix(string(resourceType), "aws") {
		return false
	}
	id = strings.ToLower(id)
	return strings.HasPrefix(id, "/subscriptions/") || strings.HasPrefix(id, "/providers/microsoft.")
}

// CanonicalID returns the [CanonicalID] of the state's object.
func (s *State) CanonicalID() string { return CanonicalID(s.Type, string(s.ID)) }
