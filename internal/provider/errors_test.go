package provider

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/markers"
)

func TestWhichErrorsMeanThatAnObjectIsAbsent(t *testing.T) {
	for message, want := range map[string]bool{
		"couldn't find resource": true,
		"NoSuchEntity: The role with name forbidden-403 cannot be found":           true,
		"ResourceNotFoundException: permission set not found":                      true,
		"googleapi: Error 404: Resource not found":                                 true,
		"The specified queue does not exist or you do not have access to it":       false,
		"Error 404: not found, or you don't have permission to see it":             false,
		"Permission 'pubsub.topics.get' denied on resource (or it does not exist)": false,
		"AuthorizationError: topic not found":                                      false,
		"not found, or the caller lacks the required permissions":                  false,
		"credentials not found":                                                    false,
		"Throttling: rate exceeded":                                                false,
	} {
		require.Equal(t, want, meansAbsent(markers.FamilyOf("aws:a:B"), "forbidden-403", errors.New(message)), message)
	}
	require.False(t, meansAbsent(markers.FamilyOf("kubernetes:a:B"), "x", errors.New("not found")))
}
