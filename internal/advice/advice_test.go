package advice

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/owners"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

func TestAMarkerStaysTextInAdvice(t *testing.T) {
	const urn = "urn:pulumi:dev::shop::aws:a:B::c"
	h := For(owners.Rules{Stack: records.Stack{Project: "shop", Name: "dev"}})
	for marker, from := range map[string]string{"a/b; reboot": "'a/b; reboot'", "a/\x1b[2J": "'<project>/<stack>'", "shop/dev": "shop/dev"} {
		require.Equal(t, "plunge claim '"+urn+"' --from "+from+" --stack organization/shop/dev", h.ClaimCommand(urn, markers.Tags{markers.StackKey: marker}))
	}
}
