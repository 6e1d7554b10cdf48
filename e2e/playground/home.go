package playground

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/e2e/simcloud"
	"github.com/plunge-iac/plunge/internal/stubs"
)

const region = "us-east-1"

// home is the temporary folder that stands for the user's own.
type home string

func (h home) path(name string) string { return filepath.Join(string(h), name) }

func (h home) project() string { return h.path("shop") }

func (h home) cloud() simcloud.Cloud { return simcloud.Cloud(h.path("cloud")) }

// backend is the URL of the folder in which stock Pulumi keeps its stacks.
func (h home) backend() string { return "file://" + h.path("state") }

// furnish puts the project, the cloud, the plugins and a login to the backend in the home.
func (h home) furnish() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	links := map[string]string{"bin/" + CloudName: self, ".pulumi/plugins/resource-aws-v1.0.0/" + ProviderName: self}
	// A release of Pulumi finds the YAML language beside itself. A build from source may have it elsewhere on PATH.
	if yaml, err := exec.LookPath("pulumi-language-yaml"); err == nil {
		links[".pulumi/plugins/language-yaml-v1.0.0/pulumi-language-yaml"] = yaml
	}
	for name, target := range links {
		if err := errors.Join(os.MkdirAll(filepath.Dir(h.path(name)), 0o700), os.Symlink(target, h.path(name))); err != nil {
			return err
		}
	}
	login, err := json.Marshal(map[string]string{"current": h.backend()})
	return errors.Join(err, os.Mkdir(string(h.cloud()), 0o700), os.Mkdir(h.path("state"), 0o700), os.Mkdir(h.project(), 0o700),
		os.WriteFile(h.path(".pulumi/credentials.json"), login, 0o600),
		os.WriteFile(filepath.Join(h.project(), "Pulumi.yaml"), program, 0o600))
}

// passedOn are the only variables of the user's that the playground keeps, besides PATH. None leads to a backend or a cloud.
var passedOn = []string{"TERM", "COLORTERM", "NO_COLOR", "LANG", "LC_ALL", "TZ", "USER", "EDITOR", "TMPDIR"}

// withoutStubs takes out of a PATH the folders in which `pulumi` stands for plunge, as after `plunge shellenv`. In the playground
// that name has to mean stock Pulumi.
func withoutStubs(path string) string {
	folders := slices.DeleteFunc(filepath.SplitList(path), func(folder string) bool { return stubs.IsStub(filepath.Join(folder, "pulumi")) })
	return strings.Join(folders, string(filepath.ListSeparator))
}

// environment is the whole environment of the playground's shell.
func (h home) environment(users []string, indexURL, deadEndURL string) []string {
	env := []string{
		"HOME=" + string(h), `PS1=(playground) $ `, "BASH_SILENCE_DEPRECATION_WARNING=1",
		// Pulumi asks the system for the user's home, whatever HOME says, so `pulumi login --local` would lead to the user's real
		// stacks. With a URL in its --cloud-url already, that command refuses --local and any other URL.
		"PULUMI_BACKEND_URL=" + h.backend(), "PULUMI_OPTION_CLOUD_URL=" + h.backend(),
		"PULUMI_HOME=" + h.path(".pulumi"), "PLUNGE_HOME=" + h.path(".plunge"), "PULUMI_CONFIG_PASSPHRASE=playground",
		// No real provider is taken from PATH, or downloaded.
		"PULUMI_IGNORE_AMBIENT_PLUGINS=true", "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true",
		"PULUMI_DISABLE_REGISTRY_RESOLVE=true", "PULUMI_SKIP_UPDATE_CHECK=true",
		simcloud.DirVariable + "=" + string(h.cloud()), "SIMCLOUD_REGION=" + region,
		"AWS_ENDPOINT_URL=" + indexURL, "AWS_REGION=" + region, "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=playground", "AWS_SECRET_ACCESS_KEY=playground",
		// Every cloud is reached by HTTPS, so a request for a real one ends here.
		"HTTPS_PROXY=" + deadEndURL,
	}
	for _, setting := range users {
		switch name, value, _ := strings.Cut(setting, "="); {
		case name == "PATH":
			env = append(env, "PATH="+h.path("bin")+":"+value)
		case slices.Contains(passedOn, name):
			env = append(env, setting)
		}
	}
	return env
}
