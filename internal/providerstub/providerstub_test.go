package providerstub

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"github.com/stretchr/testify/require"
)

func TestEveryProviderButThoseThatComeWithPulumiGetsThisStub(t *testing.T) {
	for _, name := range []string{"aws", "pulumi-nodejs", "pulumi-python", "pulumiservice"} {
		require.Equal(t, !workspace.IsPluginBundled(apitype.ResourcePlugin, name), Serves("/plugins/"+Prefix+name), name)
	}
	require.False(t, Serves("/"+Prefix+"aws/plunge"))
}

func TestLaunchesAreAlikeIfOnlyTheEnginesAddressDiffers(t *testing.T) {
	first := Launch{Path: "/aws", Dir: "/shop", Args: []string{"-v", "127.0.0.1:1"}, Env: []string{"A=1", "B=2"}}
	for name, c := range map[string]struct {
		change func(*Launch)
		isLike bool
	}{
		"the address":          {func(l *Launch) { l.Args = []string{"-v", "127.0.0.1:2"} }, true},
		"the variables' order": {func(l *Launch) { l.Env = []string{"B=2", "A=1"} }, true},
		"a variable set again": {func(l *Launch) { l.Env = []string{"A=1", "B=2", "A=3"} }, false},
		"another variable":     {func(l *Launch) { l.Env = []string{"A=1", "B=2", "AWS_PROFILE=prod"} }, false},
		"an argument":          {func(l *Launch) { l.Args = []string{"127.0.0.1:1"} }, false},
		"the folder":           {func(l *Launch) { l.Dir = "/other" }, false},
		"the executable":       {func(l *Launch) { l.Path = "/aws-v2" }, false},
		"no arguments":         {func(l *Launch) { l.Args = nil }, false},
	} {
		second := first
		c.change(&second)
		require.Equal(t, c.isLike, first.IsLike(second), name)
	}
}

func TestAReportReachesTheAgentAndItsRefusalIsPassedOn(t *testing.T) {
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != Route || r.Header.Get("Authorization") != "Bearer right" {
			http.Error(w, "wrong token", http.StatusUnauthorized)
			return
		}
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	}))
	defer agent.Close()
	large := Report{Port: 7, Launch: Launch{Env: []string{"LARGE=" + strings.Repeat("x", 100_000)}}}
	reply, err := post(agent.URL+" right", large)
	require.NoError(t, err)
	body, err := io.ReadAll(reply)
	require.NoError(t, err)
	require.JSONEq(t, `{"port":7,"launch":{"path":"","args":null,"dir":"","env":["`+large.Launch.Env[0]+`"]}}`, string(body))

	_, err = post(agent.URL+" wrong", Report{})
	require.ErrorContains(t, err, "401 Unauthorized wrong token")
}
