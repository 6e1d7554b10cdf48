package storeurl

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/limits"
	"github.com/plunge-iac/plunge/internal/remote"
	"github.com/plunge-iac/plunge/records"
)

// The drivers cannot import the record format, so this test keeps what they know of it true.
func TestTheBucketChecksKnowWhatAStoreHolds(t *testing.T) {
	require.GreaterOrEqual(t, remote.LargestObject, limits.Size)
	everySuffix := func(key string, mayEndIn func(string) bool) {
		for i := range len(key) {
			require.True(t, mayEndIn(key[i:]), key[i:])
		}
	}
	stack, id := records.Stack{Project: "Shop_1", Name: "eu.prod"}, strings.ToLower(rand.Text())
	for _, kind := range []records.Kind{
		records.KindResource, records.KindOutput, records.KindSnippet, records.KindExtension, records.KindReleased,
		records.KindSecrets, records.KindConfig, records.KindSnapshot, records.KindHandover,
	} {
		for _, name := range []string{"", "access.log", "urn:pulumi:eu.prod::Shop_1::aws:s3/bucket:Bucket::My logs.tmp"} {
			everySuffix("team/"+diy.RecordsPrefix+stack.Key(kind, name), remote.RecordMayEndIn)
		}
	}
	for _, run := range []string{id, "exclusive-" + id} {
		everySuffix(diy.RecordsPrefix+stack.Key(records.KindRun, run), remote.RecordMayEndIn)
	}
	for _, extension := range []string{".json", ".json" + encoding.GZIPExt, ".json" + encoding.ZSTDExt, ".pulumi-tags"} {
		everySuffix(".pulumi/stacks/"+stack.String()+extension, remote.FileMayEndIn)
	}
	everySuffix("team/.pulumi/meta.yaml", remote.FileMayEndIn)
}
