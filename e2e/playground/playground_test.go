package playground

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

func TestNoLoginOrCredentialOfTheUsersReachesTheShell(t *testing.T) {
	users := []string{"PATH=/usr/bin", "TERM=xterm"}
	for _, name := range []string{
		"HOME", "PULUMI_HOME", "PULUMI_BACKEND_URL", "PULUMI_ACCESS_TOKEN", "PULUMI_DEBUG_PROVIDERS", "PULUMI_PROVIDER_PROXY",
		"PLUNGE_HOME", "PLUNGE_BACKEND_URL", "AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_STS", "KUBECONFIG",
		"GOOGLE_CREDENTIALS", "ARM_CLIENT_SECRET", "XDG_CACHE_HOME", "NO_PROXY", "BASH_ENV",
	} {
		users = append(users, name+"=the-users-own")
	}
	env := home("/play").environment(users, "http://index", "http://dead-end")
	require.NotContains(t, strings.Join(env, "\n"), "the-users-own")
	require.Subset(t, env, []string{
		"PATH=/play/bin:/usr/bin", "TERM=xterm", "HOME=/play", "PULUMI_HOME=/play/.pulumi", "PULUMI_BACKEND_URL=file:///play/state",
		"AWS_ENDPOINT_URL=http://index", "HTTPS_PROXY=http://dead-end",
	})
}

func TestTaggingAnObjectByHand(t *testing.T) {
	cloud := simcloud.Cloud(t.TempDir())
	require.NoError(t, cloud.Put(simcloud.Object{Kind: "queue", ID: "orders-1"}))
	listed := func() string {
		var out strings.Builder
		require.NoError(t, list(cloud, &out))
		return out.String()
	}
	require.NoError(t, tag(cloud, "orders-1", "team=checkout"))
	require.Equal(t, "ID        TAGS\norders-1  team=checkout\n", listed())
	require.NoError(t, tag(cloud, "orders-1", "team="))
	require.Equal(t, "ID        TAGS\norders-1  (none)\n", listed())
	require.ErrorContains(t, tag(cloud, "orders", "team=checkout"), `no object has the ID "orders"`)
	require.ErrorContains(t, tag(cloud, "orders-1", "team"), "<key>=<value>")
}
