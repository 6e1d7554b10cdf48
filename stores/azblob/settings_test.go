package azblob

import (
	"encoding/json"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/storage/armstorage"
	"github.com/kballard/go-shellquote"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/remote"
)

func TestLifecycle(t *testing.T) {
	const (
		old     = `"version": {"delete": {"daysAfterCreationGreaterThan": 5}}`
		current = `"baseBlob": {"delete": {"daysAfterModificationGreaterThan": 5}}`
		passes  = remote.Severity(-1)
	)
	judge := func(policy string) []remote.Finding {
		var parsed armstorage.ManagementPolicySchema
		require.NoError(t, json.Unmarshal([]byte(policy), &parsed))
		return commands{}.judgeLifecycle(parsed.Rules, "state/team/.pulumi/records/")
	}
	for _, c := range []struct {
		actions, filters, enabled string
		want                      remote.Severity
	}{
		{old, ``, "true", passes},
		{old, `"blobTypes": ["blockBlob"], "prefixMatch": ["logs", "state"]`, "null", passes},
		{old + `, "baseBlob": {"tierToCool": {"daysAfterModificationGreaterThan": 5}}`, ``, "true", passes},
		{old, ``, "false", remote.Fails},
		{old, `"prefixMatch": ["team/"]`, "true", remote.Fails},
		{old, `"blobTypes": ["appendBlob"]`, "true", remote.Fails},
		{old, `"blobIndexMatch": [{"name": "k", "op": "==", "value": "v"}]`, "true", remote.Fails},
		{current, `"blobIndexMatch": [{"name": "k", "op": "==", "value": "v"}]`, "true", remote.Fails},
		{`"baseBlob": {"tierToArchive": {}}`, `"prefixMatch": ["state/"], "blobIndexMatch": [{"name": "k", "op": "==", "value": ""}]`, "true", remote.Fails},
		{current, `"blobIndexMatch": []`, "true", remote.Destroys},
		{current, ``, "false", remote.Fails},
		{current, `"prefixMatch": ["logs/"]`, "true", remote.Fails},
		{current + ", " + old, ``, "null", remote.Destroys},
		{current, `"prefixMatch": ["state/team/.pulumi/records/stacks/"]`, "true", remote.Destroys},
	} {
		findings := judge(`{"rules": [{"name": "theirs", "enabled": ` + c.enabled + `, "definition": {"actions": {` + c.actions + `}, "filters": {` + c.filters + `}}}]}`)
		if c.want == passes {
			require.Empty(t, findings, c)
			continue
		}
		require.Len(t, findings, 1, c)
		require.Equal(t, c.want, findings[0].Severity, c)
		fix, err := shellquote.Split(findings[0].Fix)
		require.NoError(t, err)
		require.Contains(t, fix[len(fix)-1], `"theirs"`)
		require.Empty(t, judge(fix[len(fix)-1]), c)
	}
}
