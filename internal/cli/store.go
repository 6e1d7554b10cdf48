package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/internal/daemon"
	"github.com/plunge-iac/plunge/internal/projects"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/storeurl"
)

const (
	backendVariable       = "PLUNGE_BACKEND_URL"
	pulumiBackendVariable = "PULUMI_BACKEND_URL"
	homeVariable          = "PLUNGE_HOME"
	// overriddenVariable lists, a line each, the other backends that were named where a job started.
	overriddenVariable = "PLUNGE_INTERNAL_OVERRIDDEN"
)

// storeChoice is the store in use, and what named it.
type storeChoice struct {
	url    storeurl.URL
	source string
	// overridden are the other backends that are named here, and that the choice takes the place of.
	overridden []namedBackend
	// noNewStacks refuses the creation of a stack in the store, and unusable any command on a stack. Either may be nil.
	noNewStacks, unusable error
}

// defaultSource is the source of the store that nobody has chosen.
const defaultSource = "the default"

type namedBackend struct{ url, source string }

// pulumiBackends lists the backends that stock Pulumi would look for, in its order.
func pulumiBackends(project projects.Project) []namedBackend {
	named := []namedBackend{
		{stockBackendURL(), pulumiBackendVariable},
		{strings.TrimSpace(project.Backend()), project.Path},
	}
	return slices.DeleteFunc(named, func(backend namedBackend) bool { return backend.url == "" })
}

// namedStore finds the store that a flag, a variable or the project names.
func namedStore(project projects.Project) (namedBackend, bool) {
	if url := strings.TrimSpace(os.Getenv(backendVariable)); url != "" {
		return namedBackend{url, "--backend or " + backendVariable}, true
	}
	backends := pulumiBackends(project)
	i := slices.IndexFunc(backends, func(backend namedBackend) bool { return storeurl.IsPlunge(backend.url) })
	if i < 0 {
		return namedBackend{}, false
	}
	return backends[i], true
}

// chooseStore picks the store, which with a plunged is that one's. It refuses to let a store that nobody has
// named stand in for another backend that is named here: the stack would look empty, and `up` would create
// everything again.
func chooseStore(project projects.Project, host *contact) (storeChoice, error) {
	choice, err := (&process{project: project, host: host}).storeChoice()
	return choice, cmp.Or(err, choice.unusable)
}

// storeChoice is [chooseStore] for a process that may not need the store, such as one that starts a script.
func (p *process) storeChoice() (choice storeChoice, err error) {
	project, host := p.project, p.host
	named, isNamed := namedStore(project)
	chosen := named
	if served := host.servedStore(); served != "" {
		chosen = namedBackend{served, "plunged at " + host.Address}
	} else if !isNamed {
		if chosen, err = fallbackStore(); err != nil {
			return choice, err
		}
	}
	choice.source = chosen.source
	if choice.url, err = storeurl.Parse(chosen.url, project.WorkDir); err != nil {
		return choice, fmt.Errorf("%w (from %s)", err, chosen.source)
	}
	if isNamed && chosen != named {
		if err := checkServed(named, choice.url, project); err != nil {
			return choice, err
		}
	}
	for _, backend := range pulumiBackends(project) {
		if choice.url.Matches(backend.url, project.WorkDir) {
			// As under stock, the variable hides the project's setting.
			break
		}
		if !isNamed {
			return choice, refusal.New(refusal.BackendMismatch, "%s names the backend %s, and plunge would use %s in its place",
				backend.source, storeurl.Redact(backend.url), choice.url).WithFix("%s", wayOver(backend.url))
		}
		choice.overridden = append(choice.overridden, backend)
	}
	if choice.source == defaultSource && len(pulumiBackends(project)) == 0 {
		choice = respectStockLogin(choice, project.WorkDir, p.adoptsExport)
	}
	return choice, nil
}

// checkServed refuses a store other than the one that a plunged serves.
func checkServed(named namedBackend, served storeurl.URL, project projects.Project) error {
	url, err := storeurl.Parse(named.url, project.WorkDir)
	if err != nil {
		return fmt.Errorf("%w (from %s)", err, named.source)
	}
	if url.Place() != served.Place() {
		return daemon.OtherStore(named.source, url.String(), served)
	}
	return nil
}

func wayOver(backend string) string {
	ways := "To keep the stack where it is, run stock Pulumi."
	if inner := strings.TrimPrefix(backend, storeurl.Prefix); storeurl.IsDIY(inner) {
		flag := refusal.Command("--backend", storeurl.Prefix+storeurl.Redact(inner))
		ways += "\nTo use that place as plunge's store, pass: " + flag + "\nA stack that is there already first needs: plunge stack adopt " + flag
	}
	return ways + "\nTo move it to another store, run:\n  pulumi stack export --file state.json\n" +
		"  plunge stack adopt --file state.json --backend plunge+file:///path/to/store"
}

// chooseStore makes the choice where a job starts, and leaves in the environment what its stubs need
// to make the same one from another directory.
func (p *process) chooseStore(ctx context.Context) (err error) {
	if p.host, err = findHost(ctx); err != nil {
		return err
	}
	if p.choice, err = p.storeChoice(); err != nil {
		return err
	}
	var overridden []string
	for _, backend := range p.choice.overridden {
		say("using %s (from %s), and not %s (from %s)", p.choice.url, p.choice.source, storeurl.Redact(backend.url), backend.source)
		overridden = append(overridden, backend.url)
	}
	errs := []error{os.Setenv(overriddenVariable, strings.Join(overridden, "\n"))}
	if os.Getenv(backendVariable) != "" {
		errs = append(errs, os.Setenv(backendVariable, p.choice.url.WithOptions()))
	}
	return errors.Join(errs...)
}

// takeStockURL lets the DIY URL that stock Pulumi would use stand for the store at the same place, unless
// a store is named. It returns what named that URL, or "".
func (p *process) takeStockURL() (source string, err error) {
	backends := pulumiBackends(p.project)
	if _, named := namedStore(p.project); named || len(backends) == 0 || !storeurl.IsDIY(backends[0].url) {
		return "", nil
	}
	return backends[0].source, os.Setenv(backendVariable, storeurl.Prefix+backends[0].url)
}

// turnedToBackend returns the backend, other than a plunge store, that a script has pointed this CLI at.
func (p *process) turnedToBackend() string {
	backends := pulumiBackends(p.project)
	if len(backends) == 0 || storeurl.IsPlunge(backends[0].url) ||
		slices.Contains(strings.Split(os.Getenv(overriddenVariable), "\n"), backends[0].url) {
		return ""
	}
	if choice, _ := p.storeChoice(); choice.url.Matches(backends[0].url, p.project.WorkDir) {
		return ""
	}
	return backends[0].url
}

// plungeHome holds the login, the selected stacks and the default store.
func plungeHome() (string, error) {
	if dir := os.Getenv(homeVariable); dir != "" {
		return filepath.Abs(dir)
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%w; set PLUNGE_HOME", err)
	}
	return filepath.Join(home, ".plunge"), nil
}

func loginFile() (string, error) {
	home, err := plungeHome()
	return filepath.Join(home, "login"), err
}

func defaultStoreFolder() (string, error) {
	home, err := plungeHome()
	return filepath.Join(home, "store"), err
}

func fallbackStore() (namedBackend, error) {
	// On a CI runner, the default store would vanish with the job.
	if os.Getenv(hostVariable) == "" && os.Getenv(tokenFileVariable) != "" {
		return namedBackend{}, fmt.Errorf("%s is set for a plunged, and %s does not say where that is; set it to the host:port, or name a store with --backend",
			tokenFileVariable, hostVariable)
	}
	path, err := loginFile()
	if err != nil {
		return namedBackend{}, err
	}
	url, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		dir, err := defaultStoreFolder()
		return namedBackend{storeurl.ForDirectory(dir).WithOptions(), defaultSource}, err
	}
	return namedBackend{string(url), "plunge login"}, err
}

func selectionsFolder(store storeurl.URL) (string, error) {
	home, err := plungeHome()
	sum := sha256.Sum256([]byte(store.Place()))
	return filepath.Join(home, "workspaces", hex.EncodeToString(sum[:8])), err
}
