// Package settings turns an environment and plunge's global flags into one typed value, [Settings].
//
// No other package of plunge's reads a PLUNGE_ variable. The command reads the environment once, and passes the value
// down. A child process, such as a script's `pulumi` stub, gets its settings through [Settings.Env].
//
// The package opens no file and no connection, and does not know which command is running. So it does not fail for
// a bad value: it keeps the error in a [Checked], and only a command that needs that setting reports it.
//
// These words recur:
//   - The store is plunge's state backend: the bucket or folder that holds the stacks.
//   - A job is a command or script that the user runs under plunge, with every Pulumi process that it starts.
//   - The host is the process that opens the store and serves it to the Pulumi CLI: the job's own plunge, or the daemon
//     plunged.
//   - A stub is the plunge binary under another name, which is started in place of `pulumi` or of a provider.
//   - A guard is a flag that makes plunge refuse a risky update: --no-replace, --max-deletes, --no-overwrite-drift or --no-break.
package settings

import (
	"time"

	"github.com/plunge-iac/plunge/internal/environ"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/storeurl"
	"github.com/plunge-iac/plunge/records"
)

// Settings is all that the environment and the global flags say. The methods that change a setting return a new value.
type Settings struct {
	// Env is the environment for a child process, from which that process reads these same settings. It is the user's
	// own, with a variable for each flag that was given and for each later change. Pulumi's variables and PATH are read from it.
	Env environ.Env

	// Home is plunge's own folder.
	Home Checked[Home]
	// Backend is the store's URL from --backend or its variable, or "".
	Backend string
	// StockBackend is the PULUMI_BACKEND_URL that the user has set, even if a fence has taken its place.
	StockBackend string
	// Waivers is PLUNGE_ALLOW_INSECURE: the checks of a bucket's security settings that the user lets fail, separated by
	// commas. Package storeurl knows their names, and validates the list.
	Waivers string
	// Store says how long a store's failures are retried, and where local copies of its records are cached.
	Store storeurl.Options
	// Host says how to reach a plunged, or the `plunge run` that has started this process.
	Host Host
	// Catalogs says where providers' descriptions of their types are kept.
	Catalogs Catalogs

	// Run has the settings that the host applies to an update, such as the guards and the default refresh. Its error lists the
	// bad values among them, and those of Wait and Debug.
	Run Checked[protocol.Settings]
	// Program is the Pulumi program's commit and its time if the user has stated them in place of git's, or else nil. plunge
	// needs them to keep an older commit from deleting what a newer one created.
	Program Checked[*records.Program]
	// Wait says how long to wait, after a conflict with another run over a resource, to run the command again.
	Wait Checked[Wait]
	// Report is the file for what plunge itself decides in a run.
	Report Checked[Report]
	// Debug turns on the debug log.
	Debug Checked[bool]
	// CPUProfile is the file for a profile of this process. It is not passed on to children, which would overwrite it.
	CPUProfile string

	// Inherited is what the plunge processes above this one have found out.
	Inherited Inherited
}

// Checked is a setting's value, or else the error that says what is wrong with it.
type Checked[T any] struct {
	value T
	err   error
}

func checked[T any](value T, err error) Checked[T] { return Checked[T]{value, err} }

// Get returns the value or the error.
func (c Checked[T]) Get() (T, error) { return c.value, c.err }

// OIDC says how a job in GitHub Actions gets a token that says who it is. It does so if Audience is set.
type OIDC struct{ Audience, RequestURL, RequestToken string }

// Host is how a job reaches a host that is another process.
type Host struct {
	// Address is a host:port. If it is empty, the job is its own host.
	Address string
	// Token is the secret that the host asks for, and TokenFile is a file that holds it. Token wins if both are set.
	Token, TokenFile string
	// OIDC is used if there is no token.
	OIDC OIDC
	// CAFile holds the certificates that the host's must be signed by.
	CAFile string
	// PrivateNetwork allows plain text beyond loopback.
	PrivateNetwork Checked[bool]
	// ConnectTimeout is how long to wait for a host that is not ready.
	ConnectTimeout Checked[time.Duration]
}

// Wait is the --wait flag.
type Wait struct {
	Limit time.Duration
	// IsSet tells a limit of zero from none, for `plunge hold`, which by default waits for as long as it takes.
	IsSet bool
}

// Parse reads the settings from an environment. plunge changes some variables for the Pulumi CLI that it starts, and lists
// those changes in one more variable. If env is inherited from such a CLI, Parse first restores the user's values. It
// fails only if that list is damaged.
func Parse(env environ.Env) (Settings, error) {
	users, err := env.WithoutOverlay()
	s := Settings{CPUProfile: env.Get(CPUProfileVariable)}
	return s.withEnv(users.Without(CPUProfileVariable)), err
}

// withEnv derives from env every setting that children inherit. Each change goes through here, so the fields and
// [Settings.Env] cannot come to disagree.
func (s Settings) withEnv(env environ.Env) Settings {
	v := variables{env}
	s.Env = env
	s.Home = checked(v.home())
	s.Backend, s.StockBackend = v.text(BackendVariable), v.stockBackend()
	s.Waivers, s.Store = env.Get(storeurl.WaiversVariable), v.store()
	s.Host = Host{
		Address: v.text(HostVariable), Token: v.text(TokenVariable), TokenFile: env.Get(TokenFileVariable), CAFile: env.Get(CAVariable),
		OIDC:           OIDC{v.text(AudienceVariable), v.text("ACTIONS_ID_TOKEN_REQUEST_URL"), v.text("ACTIONS_ID_TOKEN_REQUEST_TOKEN")},
		PrivateNetwork: checked(v.isOn(PrivateNetworkVariable, false)),
		ConnectTimeout: checked(v.duration(ConnectTimeoutVariable, 30*time.Second)),
	}
	s.Catalogs, s.Report = v.catalogs(), checked(v.report())
	s.Run, s.Program, s.Wait = checked(v.run()), checked(v.program()), checked(v.wait())
	s.Debug, s.Inherited = checked(v.debug()), v.inherited()
	return s
}

func (s Settings) with(name, value string) Settings { return s.withEnv(s.Env.With(name, value)) }
