package e2e

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
)

type check struct{ Name, Status, Detail, Error, Fix string }

// doctor returns each check by its name, and requires a fix for each that has not passed.
func (w *world) doctor(code int) map[string]check {
	w.t.Helper()
	diagnosis := parse[struct {
		OK     bool
		Checks []check
	}](w.t, w.plunge("doctor", "--json").exits(code).stdout)
	require.Equal(w.t, code == 0, diagnosis.OK)
	checks := map[string]check{}
	for _, c := range diagnosis.Checks {
		require.Equal(w.t, c.Status == "failed" || c.Status == "warning", c.Fix != "", "%+v", c)
		checks[c.Name] = c
	}
	return checks
}

func TestDoctorOnADirectory(t *testing.T) {
	t.Parallel()
	w := bareWorld(t)
	w.ok("doctor").says("ok       cli: Pulumi v3.", "ok       write: ")
	require.Empty(t, w.stored())
	require.Equal(t, "failed", w.with("PATH=" + binaries.Dir).doctor(1)["cli"].Status)
	require.Equal(t, "UnknownQueryKeyError", w.with("PLUNGE_BACKEND_URL=plunge+s3://b?regoin=x").doctor(1)["store"].Error)
	require.NoError(t, os.RemoveAll(w.store))
	require.Contains(t, w.doctor(1)["read"].Detail, "mkdir -p")
}

func testDoctor(t *testing.T, server rig.Store) {
	s := on(t, server)
	checks := s.doctor(0)
	for _, name := range []string{"cli", "store", "credentials", "read", "write", "conditional_writes", "versioning", "lifecycle", "public_access_block", "layout"} {
		require.Equal(t, "ok", checks[name].Status, name)
	}
	require.Equal(t, "EmulatorCredentialsError", s.with("AWS_ACCESS_KEY_ID").doctor(1)["credentials"].Error)
	require.Contains(t, s.with("PLUNGE_BACKEND_URL=" + strings.Replace(s.access.URL, rig.Bucket, "absent", 1)).doctor(1)["read"].Fix, "aws s3 mb s3://absent")

	s.proxy.Set(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		switch {
		case r.Method != http.MethodGet:
			rig.S3Error(http.StatusForbidden, "AccessDenied")(w, r, pass)
		case r.URL.Query().Has("versioning"):
			rig.Answer(http.StatusOK, "<VersioningConfiguration/>")(w, r, pass)
		default:
			pass.ServeHTTP(w, r)
		}
	})
	s.plunge("doctor").exits(1).says("warning  write: ", "failed   versioning: ", "fix: aws s3api put-bucket-versioning --bucket state",
		"set PLUNGE_ALLOW_INSECURE=versioning")
	require.Equal(t, "waived", s.with("PLUNGE_ALLOW_INSECURE=versioning").doctor(0)["versioning"].Status)
}
