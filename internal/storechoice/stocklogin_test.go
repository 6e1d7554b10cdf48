package storechoice

import (
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/projects"
	"github.com/plunge-iac/plunge/internal/settings"
)

func TestTheStoreOfSomeoneWithAStockLogin(t *testing.T) {
	const (
		cloud, bucket = `{"current": "https://api.pulumi.com"}`, `{"current": "s3://state?region=eu-west-1"}`
		inDefault     = "plunge/store/.pulumi/stacks/shop/dev.json.gz"
	)
	for name, c := range map[string]struct {
		credentials, variable, file string
		export                      bool
		// want is the store, or "default", and then what is refused there.
		want string
	}{
		"no login":                {want: "default"},
		"logged out":              {credentials: `{"accounts": {"file://~": {}}}`, want: "default"},
		"a bucket":                {credentials: bucket, want: "plunge+s3://state?region=eu-west-1"},
		"a folder, and a token":   {credentials: `{"current": "file:///srv"}`, variable: "PULUMI_ACCESS_TOKEN=t", want: "plunge+file:///srv"},
		"the cloud":               {credentials: cloud, want: "default, unusable"},
		"a token alone":           {variable: "PULUMI_ACCESS_TOKEN=t", want: "default, unusable"},
		"a database":              {credentials: `{"current": "postgres://u:pw@db/state"}`, want: "plunge+postgres://u@db/state"},
		"a database, and stacks":  {credentials: `{"current": "postgres://u:pw@db/state"}`, file: inDefault, want: "default, closed"},
		"encrypted":               {credentials: `{"$pulumiSecureStore": 1}`, want: "default, unusable"},
		"damaged":                 {credentials: `{"curr`, want: "default, unusable"},
		"a named store":           {credentials: cloud, variable: "PLUNGE_BACKEND_URL=plunge+file:///srv", want: "plunge+file:///srv"},
		"a plunge login":          {credentials: bucket, file: "plunge/login", want: "plunge+file:///chosen"},
		"the cloud, and stacks":   {credentials: cloud, file: inDefault, want: "default, closed"},
		"a bucket, and stacks":    {credentials: bucket, file: inDefault, want: "default, closed"},
		"an export from a cloud":  {credentials: cloud, export: true, want: "default, closed"},
		"an export from a bucket": {credentials: bucket, export: true, want: "default, closed"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s, err := settings.Parse([]string{"PULUMI_CREDENTIALS_PATH=" + dir, "PLUNGE_HOME=" + filepath.Join(dir, "plunge"), c.variable})
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(filepath.Join(dir, "credentials.json"), []byte(c.credentials), 0o600))
			if path := filepath.Join(dir, c.file); c.file != "" {
				require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
				require.NoError(t, os.WriteFile(path, []byte("plunge+file:///chosen\n"), 0o600))
			}
			choice, err := Chooser{Settings: s, Project: projects.Project{WorkDir: dir}, AdoptsExport: c.export}.Choose()
			require.NoError(t, err)
			got := strings.Replace(choice.URL.String(), "plunge+file://"+dir+"/plunge/store", "default", 1)
			if choice.Unusable != nil {
				got += ", unusable"
				require.ErrorContains(t, choice.Unusable, "plunge stack adopt")
				require.NotContains(t, choice.Unusable.Error(), ":pw@")
			} else if choice.NoNewStacks != nil {
				got += ", closed"
				require.NotContains(t, choice.NoNewStacks.Error(), ":pw@")
			}
			require.Equal(t, c.want, got)
		})
	}
}

func TestAPasswordIsBorrowedOnlyForTheSameStoreAndUser(t *testing.T) {
	const store = "plunge+postgres://u@db/state"
	for stock, borrowed := range map[string]bool{
		"postgres://u:pw@db/state": true, "postgres://DB:5432/state?user=u&password=pw&table=pulumi_state": true,
		"postgres://other:pw@db/state": false, "postgres://u:pw@other/state": false, "postgres://u:pw@db:6432/state": false,
		"postgres://u:pw@db/state?hostaddr=127.0.0.1": false, "postgres://u:xxxxx@db/state": false, "s3://u:pw@db/state": false,
	} {
		choice, err := chooser(t, "PLUNGE_BACKEND_URL="+store+" PULUMI_BACKEND_URL="+stock, "").Choose()
		require.NoError(t, err)
		require.Equal(t, store, choice.URL.String())
		require.Equal(t, borrowed, choice.URL.HasPassword(), stock)
	}
}

func TestTheHomeInAStockLoginIsTheAccounts(t *testing.T) {
	account, err := user.Current()
	require.NoError(t, err)
	t.Setenv("HOME", t.TempDir())
	for url, want := range map[string]string{
		"file://~": "file://" + account.HomeDir, "file://~/state?no_tmp_dir=true": "file://" + account.HomeDir + "/state?no_tmp_dir=true",
		"file:///srv/~": "file:///srv/~", "s3://state": "s3://state",
	} {
		require.Equal(t, want, withStocksHome(url))
	}
}
