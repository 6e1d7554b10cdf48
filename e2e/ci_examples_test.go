package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"
	"github.com/BurntSushi/toml"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/plunge-iac/plunge/e2e/rig"
)

// pipeline plays a CI system. It runs an example's own settings and commands as processes,
// having replaced only the store's URL, the port and the secrets.
type pipeline struct {
	machine
	access rig.Access
	port   string
}

const (
	exampleStore  = "plunge+s3://acme-state?region=eu-west-1"
	pipelineToken = "the-token-of-the-pipeline"
	storeKeyID    = "the-store-key-id"
	storeSecret   = "the-store-secret-key"
)

func TestCIExamplesDeploy(t *testing.T) {
	t.Parallel()
	store := rig.MotoStore(t)
	for name, play := range map[string]func(pipeline){
		"github":         func(p pipeline) { p.github("github.yml") },
		"github-sidecar": func(p pipeline) { p.github("github-sidecar.yml") },
		"gitlab":         pipeline.gitlab,
		"kubernetes":     pipeline.kubernetes,
	} {
		together(t, name, func(t *testing.T) {
			p := pipeline{machine: newMachine(t), access: store.Via(store.Server, name), port: rig.Port(t)}
			owner := p.world.with(p.access.Env...).with("PLUNGE_BACKEND_URL=" + p.access.URL)
			owner.program(obj{"a": res(queue)})
			owner.ok("stack", "init", "prod", "--no-select")
			p.machine = p.with("PLUNGE_BACKEND_URL", "PULUMI_CONFIG_PASSPHRASE")
			play(p)
			require.Len(t, p.ids(), 1)
			require.Contains(t, p.objects()[p.ids()[0]].Tags, "plunge-urn")
			owner.ok("stack", "export", "--stack", "prod").says(`"id": "` + p.ids()[0] + `"`)
		})
	}
}

func (p pipeline) example(name string, replacements ...string) []byte {
	text, err := os.ReadFile(filepath.Join("../examples/ci", name))
	require.NoError(p.t, err)
	require.Equal(p.t, strings.Count(string(text), "plunge+"), strings.Count(string(text), exampleStore), "a store would not be replaced")
	return []byte(strings.NewReplacer(append(replacements, exampleStore, p.access.URL, "7420", p.port)...).Replace(string(text)))
}

func (p pipeline) setenv(env map[string]string) pipeline {
	p.machine = p.with()
	maps.Copy(p.env, env)
	return p
}

// sidecar starts the daemon of a job that has its variables by now.
func (p pipeline) sidecar(env map[string]string) (stop func()) {
	for name, value := range p.env {
		require.NotContains(p.t, []string{storeKeyID, storeSecret}, value, "the job holds a key of the store's, in %s", name)
	}
	return p.serve(binary("plunged"), env)
}

func variablesIn(settings []string) map[string]string {
	env := map[string]string{}
	for _, setting := range settings {
		if name, value, ok := strings.Cut(setting, "="); ok {
			env[name] = value
		}
	}
	return env
}

// githubEnv reads NAME=value, and NAME<<END with the lines up to END.
func githubEnv(text string) map[string]string {
	env := map[string]string{}
	for text != "" {
		var line string
		line, text, _ = strings.Cut(text, "\n")
		name, value, _ := strings.Cut(line, "=")
		if before, end, ok := strings.Cut(name, "<<"); ok {
			name = before
			value, text, _ = strings.Cut(text, "\n"+end+"\n")
		}
		env[name] = value
	}
	return env
}

func (p pipeline) github(name string) {
	var workflow struct {
		Jobs map[string]struct {
			Env      map[string]string
			Services map[string]struct {
				Env   map[string]string
				Ports []string
			}
			Steps []struct {
				Uses, Run string
				With, Env map[string]string
			}
		}
	}
	var expressions []string
	for expression, value := range map[string]string{
		"secrets.PLUNGE_TOKEN": pipelineToken, "secrets.PULUMI_CONFIG_PASSPHRASE": "correct horse",
		"secrets.STORE_ACCESS_KEY_ID": storeKeyID, "secrets.STORE_SECRET_ACCESS_KEY": storeSecret,
		"vars.DEPLOY_ROLE": "role", "vars.ARCHIVE_URL": "file://" + releaseArchive(p.t), "job.services.plunged.id": "service",
	} {
		expressions = append(expressions, "${{ "+expression+" }}", value)
	}
	text := p.example(name, expressions...)
	require.NotContains(p.t, string(text), "${{")
	require.NoError(p.t, yaml.Unmarshal(text, &workflow))
	job := workflow.Jobs["deploy"]
	p = p.setenv(job.Env).setenv(map[string]string{"RUNNER_TEMP": p.mkdir("runner"), "GITHUB_ACTIONS": "true"})
	service, hasService := job.Services["plunged"]
	if hasService {
		require.Equal(p.t, []string{job.Env["PULUMI_PROVIDER_PROXY"] + ":" + p.port}, service.Ports)
		defer p.sidecar(service.Env)()
		docker := p.write("../tools/docker", "#!/bin/sh\n"+`test "$1 $2" = "cp service:/usr/local/bin/plunge" && cp `+shellescape.Quote(binary("plunge"))+` "$3"`)
		p.machine = p.onPath(filepath.Dir(docker))
	}
	for _, step := range job.Steps {
		switch action, _, _ := strings.Cut(step.Uses, "@"); {
		case action == "aws-actions/configure-aws-credentials" && !hasService:
			p = p.setenv(variablesIn(p.access.Env))
		case action == "pulumi/actions":
			// It keeps the CLI on PATH only if that has the version which it wants.
			step.Run = fmt.Sprintf(`test "$(pulumi version)" = v%s`, step.With["pulumi-version"])
			if command := step.With["command"]; command != "" {
				step.Run += fmt.Sprintf("; pulumi login; pulumi stack select %s; pulumi %s --yes", step.With["stack-name"], command)
			}
		}
		p.setenv(step.Env).with("GITHUB_ENV="+p.write("../env", ""), "GITHUB_PATH="+p.write("../path", "")).shell(step.Run).exits(0)
		p = p.setenv(githubEnv(p.read("../env")))
		for folder := range strings.Lines(p.read("../path")) {
			p.machine = p.onPath(strings.TrimSpace(folder))
		}
	}
}

func (p pipeline) gitlab() {
	var config struct {
		Runners []struct {
			Environment []string
			Docker      struct {
				Services []struct {
					Alias       string
					Environment []string
				}
			}
		}
	}
	require.NoError(p.t, toml.Unmarshal(p.example("gitlab-runner.toml",
		"<token>", pipelineToken, "<store key ID>", storeKeyID, "<store secret key>", storeSecret), &config))
	runner := config.Runners[0]
	service := runner.Docker.Services[0]
	var jobs map[string]struct {
		Variables map[string]string
		Script    []string
	}
	// Like the alias, this address is not loopback; and it leads to this machine.
	require.NoError(p.t, yaml.Unmarshal(p.example("gitlab-ci.yml", service.Alias+":", "0.0.0.0:"), &jobs))
	job := jobs["deploy"]
	require.Equal(p.t, "0.0.0.0:"+p.port, job.Variables["PULUMI_PROVIDER_PROXY"])
	p = p.setenv(job.Variables).setenv(variablesIn(runner.Environment))

	// A service gets the pipeline file's variables too.
	env := maps.Clone(job.Variables)
	maps.Copy(env, variablesIn(service.Environment))
	defer p.sidecar(env)()
	p.onPath(binaries.Dir).with("PULUMI_CONFIG_PASSPHRASE=correct horse").shell(strings.Join(job.Script, "\n")).exits(0)
}

func (p pipeline) kubernetes() {
	type container struct {
		Command         []string
		RestartPolicy   string
		Env             []struct{ Name, Value string }
		EnvFrom         []struct{ SecretRef struct{ Name string } }
		VolumeMounts    []struct{ Name, MountPath string }
		StartupProbe    struct{ Exec struct{ Command []string } }
		SecurityContext struct{ RunAsUser int }
	}
	type podSpec struct {
		InitContainers, Containers []container
		SecurityContext            struct{ RunAsUser int }
	}
	var job struct {
		Spec struct{ Template struct{ Spec podSpec } }
	}
	require.NoError(p.t, yaml.Unmarshal(p.example("kubernetes.yaml"), &job))
	spec := job.Spec.Template.Spec
	sidecar, deploy := spec.InitContainers[0], spec.Containers[0]
	require.Equal(p.t, "Always", sidecar.RestartPolicy)
	require.Equal(p.t, []string{"/usr/local/bin/plunged", "healthcheck"}, sidecar.StartupProbe.Exec.Command)
	secrets := map[string]map[string]string{
		"store-keys":     {"AWS_ACCESS_KEY_ID": storeKeyID, "AWS_SECRET_ACCESS_KEY": storeSecret},
		"deploy-secrets": {"PULUMI_CONFIG_PASSPHRASE": "correct horse"},
	}
	environment := func(c container) map[string]string {
		require.Equal(p.t, imageUser, cmp.Or(c.SecurityContext.RunAsUser, spec.SecurityContext.RunAsUser), "the token file has one reader")
		env := map[string]string{}
		for _, source := range c.EnvFrom {
			maps.Copy(env, secrets[source.SecretRef.Name])
		}
		for _, variable := range c.Env {
			value := variable.Value
			for _, mount := range c.VolumeMounts {
				if rest, ok := strings.CutPrefix(variable.Value, mount.MountPath); ok {
					value = p.mkdir("volumes/"+mount.Name) + rest
				}
			}
			require.False(p.t, filepath.IsAbs(value) && value == variable.Value, "%s is in no volume", variable.Name)
			env[variable.Name] = value
		}
		return env
	}
	p = p.setenv(environment(deploy))
	defer p.sidecar(environment(sidecar))()
	p.onPath(binaries.Dir).shell(shellescape.QuoteCommand(deploy.Command)).exits(0)
}

func TestTheAPIServerAcceptsTheKubernetesExample(t *testing.T) {
	t.Parallel()
	cluster := rig.Kubernetes(t)
	create := func(path string, body any, want int) {
		t.Helper()
		var reply obj
		require.Equal(t, want, cluster.Call(http.MethodPost, path+"?fieldValidation=Strict", body, &reply), "%v", reply)
	}
	create("/api/v1/namespaces", obj{"metadata": obj{"name": "ci", "labels": obj{"pod-security.kubernetes.io/enforce": "restricted"}}}, http.StatusCreated)
	create("/api/v1/namespaces/ci/serviceaccounts", obj{"metadata": obj{"name": "default"}}, http.StatusCreated)
	text, err := os.ReadFile("../examples/ci/kubernetes.yaml")
	require.NoError(t, err)
	var job obj
	require.NoError(t, yaml.UnmarshalStrict(text, &job))
	create("/apis/batch/v1/namespaces/ci/jobs", job, http.StatusCreated)

	// The security standard is enforced only on the pod, which no controller here makes.
	spec := job["spec"].(obj)["template"].(obj)["spec"].(obj)
	create("/api/v1/namespaces/ci/pods", obj{"metadata": obj{"name": "deploy"}, "spec": spec}, http.StatusCreated)

	// Both checks can fail.
	delete(spec, "securityContext")
	create("/api/v1/namespaces/ci/pods", obj{"metadata": obj{"name": "lax"}, "spec": spec}, http.StatusForbidden)
	spec["sidecars"] = true
	create("/apis/batch/v1/namespaces/ci/jobs", job, http.StatusBadRequest)
}

func TestWorkflowsAndReleaseScriptsPassTheirLinters(t *testing.T) {
	t.Parallel()
	bin := filepath.Join(rig.Part(t, "actionlint"), "bin")
	inCheckout(t, "env", "PATH="+bin+":/usr/bin:/bin", "sh", "-ec",
		"actionlint .github/workflows/*.yml examples/ci/github*.yml; shellcheck release/build release/dist examples/demo/*")
}

// A misspelt variable is ignored, so running an example does not show it.
func TestPackagingNamesOnlyWhatExists(t *testing.T) {
	t.Parallel()
	binaries.Build(t)
	variable := regexp.MustCompile(`PLUNGE_[A-Z_]+`)
	var known []string
	for path, source := range files(t, "../internal") {
		if !strings.HasSuffix(path, "_test.go") {
			known = append(known, variable.FindAllString(source, -1)...)
		}
	}
	var help string
	for _, command := range [][]string{{"plunged"}, {"plunge", "run"}, {"plunge", "shellenv"}} {
		help += inCheckout(t, binary(command[0]), append(command[1:], "--help")...)
	}
	texts, docs := files(t, "../examples/ci"), files(t, "../docs")
	texts["rollout.md"], texts["ci.md"] = docs["rollout.md"], docs["ci.md"]
	delete(texts, "job.Dockerfile") // its PLUNGE_IMAGE is a build argument
	for name, text := range texts {
		require.NotEmpty(t, text, name)
		for _, used := range variable.FindAllString(text, -1) {
			assert.Contains(t, known, used, name)
		}
		for _, command := range regexp.MustCompile(`\bplunge(?:d| run| shellenv) (--\w.*?)(?: -- |`+"`"+`|\n)`).FindAllStringSubmatch(text, -1) {
			for _, flag := range regexp.MustCompile(`--[a-z-]+`).FindAllString(command[1], -1) {
				assert.Contains(t, help, flag+" ", name)
			}
		}
	}
}
