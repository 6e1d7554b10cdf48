package commands

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/protocol"
)

func TestTheArgumentsOfClaimAndRelease(t *testing.T) {
	release := func(id, from string) retagCommand {
		return retagCommand{request: protocol.RetagRequest{Release: true, ID: id, From: from}}
	}
	for _, c := range []struct {
		command         retagCommand
		args            string
		idGiven         bool
		from, complaint string
	}{
		{command: retagCommand{all: true}},
		{command: retagCommand{}, args: "urn"},
		{command: release("i-1", " organization/shop/old"), args: "urn", idGiven: true, from: "shop/old"},
		{command: retagCommand{all: true}, args: "urn", complaint: "not both"},
		{command: retagCommand{}, complaint: "one URN"},
		{command: retagCommand{}, args: "urn urn", complaint: "one URN"},
		{command: release("", ""), args: "urn", idGiven: true, complaint: "--id is empty"},
		{command: release("", "shop/old"), args: "urn", complaint: "go with --id"},
	} {
		if err := c.command.takeArguments(strings.Fields(c.args), c.idGiven); c.complaint != "" {
			require.ErrorContains(t, err, c.complaint)
		} else {
			require.NoError(t, err)
			require.Equal(t, []string{c.args, c.from}, []string{string(c.command.request.URN), c.command.request.From})
		}
	}
}
