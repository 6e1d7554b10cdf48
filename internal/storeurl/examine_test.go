package storeurl

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/remote"
)

func TestAdviceToWaiveASettingSaysHow(t *testing.T) {
	const how = "put allow_insecure=versioning in the store's URL, or set PLUNGE_ALLOW_INSECURE=versioning"
	findings := []remote.Finding{{Setting: "versioning", Severity: remote.Advice}, {Setting: "lifecycle", Severity: remote.Destroys}}
	checks := examineSettings(findings, []string{"versioning", "lifecycle"}, nil, true)
	require.Equal(t, []string{how, ""}, []string{checks[0].Waiver, checks[1].Waiver})
	require.Contains(t, warningsOf(findings[:1])[0], how)
}
