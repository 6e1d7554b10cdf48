package e2e

import (
	"net/http"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/pulumi/pulumi/pkg/v3/resource/stack/snapshot"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
)

const noEarlierState = "NoEarlierStateError"

// moment returns a time that parts the writes so far from those to come, even by S3's whole seconds.
func moment() string {
	now := time.Now()
	time.Sleep(time.Until(now.Truncate(time.Second).Add(time.Second + 20*time.Millisecond)))
	return now.UTC().Format(time.RFC3339Nano)
}

// lived is a stack that has been changed since a time.
type lived struct {
	served
	unborn, then string
	was          apitype.DeploymentV3
}

func (l lived) exportAt(at string, args ...string) result {
	return l.plunge(append([]string{"stack", "export", "--at", at}, args...)...)
}

// inTheClear can be compared, though an import encrypts each secret anew.
func (l lived) inTheClear() apitype.DeploymentV3 {
	return deploymentOf(l.plunge("stack", "export", "--stack", "dev", "--show-secrets"))
}

func (l lived) isAsItWas(state apitype.DeploymentV3) {
	l.t.Helper()
	require.NoError(l.t, snapshot.VerifyIntegrity(&state))
	state.Manifest = l.was.Manifest
	require.Equal(l.t, l.was, state)
}

// changeAndRestore updates a, deletes b and its output, creates c, and takes the records back to before that.
func changeAndRestore(t *testing.T, server rig.Store) lived {
	l := lived{served: on(t, server), unborn: moment()}
	l.ok("stack", "init", "dev")
	l.program(obj{"a": res(queue, obj{"value": "one"}), "b": res(queue, obj{"value": "${a.arn}", "password": secret("hunter2")})},
		obj{"outputs": obj{"b": "${b.arn}"}})
	l.up()
	l.was, l.then = l.inTheClear(), moment()
	l.program(obj{"a": res(queue, obj{"value": "two"}), "c": res(queue)})
	l.up()
	changed := moment()

	l.proxy.Take()
	l.exportAt(l.then, "--file", "then.json").exits(0).says("stack shop/dev as it was at "+l.then, "next changed at")
	require.Empty(t, rig.Writes(l.proxy.Take()))
	require.NotContains(t, l.read("then.json"), "hunter2")
	l.ok("stack", "import", "--file", "then.json")
	l.isAsItWas(l.inTheClear())

	var names []string
	for _, state := range deploymentOf(l.exportAt(changed)).Resources[2:] {
		names = append(names, state.URN.Name())
	}
	require.Equal(t, []string{"a", "c"}, names, "b was deleted then, and has been written again since")
	return l
}

func TestExportAt(t *testing.T) {
	t.Parallel()
	together(t, "seaweedfs", func(t *testing.T) { changeAndRestore(t, rig.Versioned["seaweedfs"](t)) })
	together(t, "moto", func(t *testing.T) {
		server := rig.Versioned["moto"](t)
		l := changeAndRestore(t, server)
		key := path.Join(strings.ToLower(path.Base(t.Name())), ".pulumi/records", l.key(l.urn(queue, "a")))
		whole := moment()
		_, err := rig.S3Client(server.Server).PutObject(t.Context(), &s3.PutObjectInput{Bucket: new(rig.Bucket), Key: &key, Body: strings.NewReader("{")})
		require.NoError(t, err)
		aside := l.paste(l.plunge("stack", "export").refused("DamagedRecordError"), "stack set-aside", "--yes").exits(0)
		aside.stdout = strings.Replace(aside.stdout, "<a time just before the damage>", whole, 1)
		l.paste(aside, "stack export").exits(0)
		l.paste(aside, "stack import").exits(0)
		l.isAsItWas(l.inTheClear())

		l.exportAt("31 days ago").refused(noEarlierState).says(`the rule "old"`, "Choose a time after")
		l.exportAt(l.unborn).refused(noEarlierState).says("has no records of stack shop/dev", "Its first record after that time")

		l.proxy.Set(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
			if r.URL.Query().Has("lifecycle") {
				rig.S3Error(http.StatusForbidden, "AccessDenied")(w, r, pass)
			} else {
				pass.ServeHTTP(w, r)
			}
		})
		// Where the bucket cannot answer, the log does. Without that, the export is refused.
		l.isAsItWas(deploymentOf(l.exportAt(l.then, "--show-secrets").says("from its log")))
		l.with("PLUNGE_ALLOW_INSECURE=lifecycle").ok("log", "prune", "--yes", "--before", "0s")
		l.exportAt(l.then).refused(noEarlierState).says("settings cannot be read", "AccessDenied", "does not go back to")
		l.proxy.Set(nil)

		rig.SetVersioning(t, server, types.BucketVersioningStatusSuspended)
		l.world = l.with("PLUNGE_ALLOW_INSECURE=versioning")
		l.exportAt(l.then).refused(noEarlierState).says("versioning is off")
		l.ok("state", "delete", "--yes", l.urn(queue, "b"))
		rig.SetVersioning(t, server, types.BucketVersioningStatusEnabled)
		l.exportAt(l.then).refused(noEarlierState).says("versioning was off")
	})
	together(t, "gcs", func(t *testing.T) { exportAnyMoment(changeAndRestore(t, rig.Versioned["gcs"](t))) })
	together(t, "azure", func(t *testing.T) {
		server := rig.NewFakeAzure(t)
		l := changeAndRestore(t, server.Store)
		then, err := time.Parse(time.RFC3339, l.then)
		require.NoError(t, err)
		// Nothing refers to b, so the state would be whole without it.
		server.Expire("/resources/b-", then)
		l.ok("log", "prune", "--yes", "--before", "0s")
		l.exportAt(l.then).refused(noEarlierState).says("/resources/b-", "has expired")
	})
	together(t, "file", func(t *testing.T) {
		w := bareWorld(t)
		w.plunge("stack", "export", "--stack", "dev", "--at=1h").refused(noEarlierState).says("keeps no earlier versions")
		w.plunge("stack", "export", "--at", "2999-01-01").exits(1).says("in the future")
		w.plunge("stack", "export", "--at").exits(1).says("'2h ago'")
		w.ok("stack", "export", "--help").says("--at point", "--show-secrets")
	})
}

// exportAnyMoment goes on from a restore, as docs/restore.md says to, and then looks back from further on.
func exportAnyMoment(l lived) {
	t := l.t
	l.plunge("stack", "history").refused("UnsupportedOnRecordsError").says("plunge stack export --at <run or time>", "plunge log", "plunge restore")
	l.plunge("stack", "export", "--version", "1").refused("UnsupportedOnRecordsError").says("plunge stack export --at <run or time>", "plunge log", "plunge restore")

	// The cloud has gone on without the records: a differs, b is gone, and c has no record.
	l.program(obj{"a": res(queue, obj{"value": "one"}), "b": res(queue)})
	run := l.inside(hold("Create", "b"), "up")
	midway := moment()
	l.faults()
	run.wait().exits(0)
	require.Equal(t, "one", l.objects()["a-1"].Value)
	halfDone := deploymentOf(l.exportAt(midway).says("a run was under way"))
	require.NoError(t, snapshot.VerifyIntegrity(&halfDone))
	require.Contains(t, halfDone.PendingOperations[len(halfDone.PendingOperations)-1].Resource.URN, "::b")

	l.ok("stack", "rename", "later")
	l.exportAt(moment(), "--stack", "dev").refused(noEarlierState).says("It was removed, renamed or ejected at")

	// A script with no credentials for the store.
	daemon := l.plunged(append(l.access.Env, "PLUNGE_BACKEND_URL="+l.access.URL, "PLUNGE_ALLOW_STACK=shop/dev")...)
	script := l.through(daemon).with("STORAGE_EMULATOR_HOST", "GOOGLE_OAUTH_ACCESS_TOKEN", "TZ=Asia/Tokyo")
	shown := script.ok("run", "--", "sh", "-c", "pulumi stack export -s dev --show-secrets --at="+l.then).says("JST)")
	l.isAsItWas(deploymentOf(shown))
	script.plunge("stack", "export", "-s", "other", "--at", l.then).refused("StackNotAllowedError")

	l.ok("stack", "rm", "--yes", "--force", "later")
	require.NoFileExists(t, filepath.Join(l.dir, "Pulumi.dev.yaml"))
	l.ok("stack", "adopt", "--yes", "--stack", "dev", "--file", "then.json")
	l.isAsItWas(l.inTheClear())
}
