package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
)

// inPostgres returns a world that names no store, and a stock URL with a password in it, of a table that does not exist yet.
// Every command's output and the world's files are then searched for that password.
func inPostgres(t *testing.T, server rig.Store, table string) (w *world, url string) {
	w = bareWorld(t).with("PLUNGE_BACKEND_URL")
	w.install("aws", "1.0.0")
	w.secrets.Learn(rig.PostgresPassword)
	return w, strings.Replace(server.Server, "://", "://"+rig.PostgresUser+":"+rig.PostgresPassword+"@", 1) + "/" + rig.Bucket + "?table=" + table
}

// requireNoPasswordIn reads each row of a table.
func requireNoPasswordIn(t *testing.T, server rig.Store, table string) {
	rows := rig.Superuser(t, server, rig.Bucket).Ask(`SELECT key || encode(decode(data->>'data', 'base64'), 'escape') FROM ` + table)
	require.NotEmpty(t, rows)
	require.NotContains(t, strings.Join(rows, "\n"), rig.PostgresPassword)
}

func testAStockLoginToPostgres(t *testing.T, server rig.Store) {
	w, url := inPostgres(t, server, "Shared")
	// Stock Pulumi saves the password in its home, and prints it when it logs in. So it gets a home that is not searched, and its
	// login is written there.
	stockHome := w.mkdir("stock")
	w.link(filepath.Join(w.pulumiHome, "plugins"), "stock/plugins")
	require.NoError(t, os.WriteFile(filepath.Join(stockHome, "credentials.json"), []byte(`{"current": "`+url+`"}`), 0o600))
	w = w.with("PULUMI_HOME=" + stockHome)
	stock := func(w *world, args ...string) result {
		return w.spawn(filepath.Join(rig.Part(t, "pulumi"), "pulumi"), args...).wait()
	}
	outputs := obj{"outputs": obj{"value": "${a.value}"}}
	w.program(obj{"a": res(queue, obj{"value": "from stock"})}, outputs)
	stock(w, "stack", "init", "dev").exits(0)
	stock(w, "up", "--yes", "--skip-preview").exits(0)

	w.plunge("up", "--yes", "--stack", "dev").refused("AdoptionRequiredError")
	w.ok("stack", "adopt", "--yes")
	w.program(obj{"a": res(queue, obj{"value": "from plunge"})}, outputs)
	w.with("PLUNGE_LOG=debug").up("--stack", "dev")
	stock(w, "up", "--yes", "--skip-preview").fails().says("run-it-with-plunge")

	reader := w.in("reader", "reader")
	reader.program(obj{"shop": res("pulumi:pulumi:StackReference", obj{"name": "organization/shop/dev"})}, obj{"outputs": obj{"seen": `${shop.outputs["value"]}`}})
	stock(reader, "stack", "init", "dev").exits(0)
	stock(reader, "up", "--yes", "--skip-preview").exits(0).says("from plunge")

	// plunge's own login has no password, and takes the one of stock's.
	w.ok("login", "plunge+"+strings.Replace(url, ":"+rig.PostgresPassword, "", 1))
	w.ok("stack", "ls", "--all").says("reader/dev")
	requireNoPasswordIn(t, server, "shared")
	w.ok("stack", "eject", "dev", "--yes")
	stock(w, "stack", "output", "value").exits(0).says("from plunge")
	stock(w, "destroy", "--yes", "--skip-preview").exits(0)
	require.Empty(t, w.ids())
}

func testAPasswordInAPostgresURL(t *testing.T, server rig.Store) {
	w, inner := inPostgres(t, server, "own")
	url := "plunge+" + inner
	w.plunge("login", url).exits(1).says("the store does not exist", "add create_table=true")
	w.ok("login", url+"&create_table=true").says("the password is not saved")
	w.plunge("stack", "ls").fails().says("no password was given; set PGPASSWORD")
	w.with("PGPASSWORD="+rig.PostgresPassword).ok("stack", "init", "dev")

	named := w.with("PLUNGE_BACKEND_URL="+url, "PLUNGE_LOG=debug")
	require.Equal(t, "from the user rig, with the password in the URL", named.doctor(0)["credentials"].Detail)
	named.plunge("shellenv").fails().says("export it as PGPASSWORD")
	w.ok("run", "--backend", url, "--", "/bin/sh", "-ec", "pulumi stack tag set team blue")

	daemon := w.plunged("PLUNGE_BACKEND_URL=" + url)
	require.Equal(t, "blue\n", w.through(daemon).ok("stack", "tag", "get", "team", "--stack", "dev").stdout)
	requireNoPasswordIn(t, server, "own")
	// Stock Pulumi can use the table that plunge has made.
	served{world: w, access: rig.Access{Inner: inner}}.stock("stack", "tag", "get", "team", "--stack", "dev").exits(0).says("blue")
}
