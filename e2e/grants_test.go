package e2e

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/mems3"
	"github.com/plunge-iac/plunge/e2e/oidcissuer"
)

const notGranted = "NotGrantedError"

func TestEachJobGetsWhatItsGrantGives(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	network := w.in("network", "network")
	network.program(obj{"vpc": res(queue)}, obj{"outputs": obj{"id": "${vpc.id}"}})
	network.ok("stack", "init", "dev")
	network.up()
	w.program(obj{"network": reference("network/dev"), "a": res(queue, obj{"value": `${network.outputs["id"]}`})}, obj{"outputs": obj{"arn": "${a.arn}"}})

	issuer := oidcissuer.Start(t, jwt.MapClaims{"sub": "repo:acme/shop:pull_request", "repository": "acme/shop"})
	w.write("deploy-token", "the-token-of-the-deployment")
	w.write("reader-token", "the-token-of-a-dashboard")
	d := w.plunged("PLUNGE_GRANTS=" + w.write("grants.yaml", fmt.Sprintf(`grants:
- {name: deploy, tokenFile: deploy-token, level: update, stacks: [shop/dev], outputs: ["network/*"]}
- {name: dashboard, tokenFile: reader-token, level: outputs, stacks: [shop/dev]}
- {name: pull-requests, level: preview, stacks: ["shop/*"], outputs: ["network/*"], oidc: {issuer: "%s", audience: plunged, claims: {repository: acme/shop}}}
`, issuer.URL)))
	admin := w.through(d)
	deploy, dashboard := admin.with("PLUNGE_TOKEN=the-token-of-the-deployment"), admin.with("PLUNGE_TOKEN=the-token-of-a-dashboard")
	pullRequest := admin.with("PLUNGE_TOKEN", "PLUNGE_OIDC_AUDIENCE=plunged",
		"ACTIONS_ID_TOKEN_REQUEST_URL="+issuer.URL+"/token?api-version=2.0", "ACTIONS_ID_TOKEN_REQUEST_TOKEN="+oidcissuer.RequestToken)

	before := files(t, w.store)
	pullRequest.ok("preview").says("+ 2 to create")
	pullRequest.plunge("up", "--yes").refused(notGranted).says("needs the level update", "pull-requests (repo:acme/shop:pull_request)")
	pullRequest.plunge("stack", "tag", "set", "a", "b").refused(notGranted)
	require.Equal(t, before, files(t, w.store))
	pullRequest.with("PLUNGE_OIDC_AUDIENCE=other").plunge("preview").exits(1).says("no grant matches")
	pullRequest.with("ACTIONS_ID_TOKEN_REQUEST_URL").plunge("preview").exits(1).says("id-token: write")
	pullRequest.with("PLUNGE_TOKEN=" + issuer.Token("plunged", jwt.MapClaims{"repository": "acme/shop", "exp": 1})).plunge("status").exits(1).says("has expired")

	deploy.up()
	require.Equal(t, "vpc-1", w.objects()["a-1"].Value)
	require.Equal(t, "deploy", w.runs()[0].By.Identity)
	deploy.plunge("stack", "export", "--stack", "organization/network/dev").refused("StackNotAllowedError").says("only the outputs of")
	dashboard.ok("stack", "output", "arn").says("a-1")
	dashboard.plunge("stack", "export").refused(notGranted)

	deploy.ok("hold", "--reason", "a repair")
	deploy.plunge("unhold").refused(notGranted).says("needs the level admin")
	admin.ok("unhold")
	d.settle()
	require.Contains(t, d.stderr.String(), `"identity":"pull-requests (repo:acme/shop:pull_request)"`)
}

func TestAProjectNamesEachStacksStore(t *testing.T) {
	t.Parallel()
	w := bareWorld(t).with("PLUNGE_BACKEND_URL")
	w.install("aws", "1.0.0")
	login, dev, prod := w.mkdir("login"), w.mkdir("dev-store"), w.mkdir("prod-store")
	w.ok("login", "plunge+file://"+login)
	w.write("plunge.yaml", "stores:\n  dev: plunge+file://"+dev+"\n  'prod*': plunge+file://"+prod+"\n")
	w.program(obj{"a": res(queue)}, obj{"outputs": obj{"stack": "${pulumi.stack}"}})
	for stack, store := range map[string]string{"dev": dev, "prod": prod, "mine": login} {
		w.ok("stack", "init", stack)
		w.up()
		found, _ := filepath.Glob(filepath.Join(store, ".pulumi/stacks/shop/*.json"))
		require.Equal(t, []string{filepath.Join(store, ".pulumi/stacks/shop", stack+".json")}, found)
	}
	require.Len(t, parse[[]obj](t, w.ok("stack", "ls", "--json").stdout), 3)
	w.ok("stack", "select", "prod")
	require.Equal(t, "prod\ndev\n", w.ok("run", "--", "sh", "-c", "pulumi stack output stack; PULUMI_STACK=dev pulumi stack output stack").stdout)
	w.ok("log", "--json").says(prod)
	w.stock("stack", "ls").exits(0)

	before := files(t, dev)
	w.plunge("up", "--yes", "--backend", "plunge+file://"+dev).refused("BackendMismatchError").says("keeps stack shop/prod in")
	w.plunge("hold", "--reason", "r", "--backend", "plunge+file://"+dev).refused("BackendMismatchError")
	w.plunge("stack", "rename", "prod2", "--stack", "dev").refused("BackendMismatchError")
	w.plunge("stack", "rename", "unlisted", "--stack", "dev").refused("BackendMismatchError").says("does not list stack shop/unlisted")
	require.Equal(t, before, files(t, dev))
	w.ok("doctor").says(prod)
	w.ok("find", "queue").says("leaves out the stacks shop/dev")

	// The file comes before the project's own backend, in a script too.
	project := w.read("Pulumi.yaml")
	withBackend := parse[obj](t, project)
	withBackend["backend"] = obj{"url": "file://" + w.mkdir("old")}
	body, err := json.Marshal(withBackend)
	require.NoError(t, err)
	w.write("Pulumi.yaml", string(body))
	require.Equal(t, "prod\n", w.ok("run", "--", "sh", "-c", "pulumi stack output stack").stdout)
	w.write("Pulumi.yaml", project)

	// A plunged opens only what its operator has listed.
	w.through(w.plunged("PLUNGE_BACKEND_URL=plunge+file://" + dev)).plunge("preview").refused("BackendMismatchError").says("--other-backend")
	w.through(w.plunged("PLUNGE_BACKEND_URL=plunge+file://"+dev, "PLUNGE_OTHER_BACKENDS=plunge+file://"+prod)).ok("destroy", "--yes")
	require.Len(t, w.ids(), 2)
}

func TestAStackReferenceReadsOnlyTheOutputsInAnotherStore(t *testing.T) {
	t.Parallel()
	bucket := &mems3.Bucket{}
	server := httptest.NewServer(bucket)
	t.Cleanup(server.Close)
	w := newWorld(t)
	network := w.in("network", "network").with("PLUNGE_BACKEND_URL=plunge+" + mems3.URL(server.URL))
	network.program(obj{"vpc": res(queue)}, obj{"outputs": obj{"id": "${vpc.id}", "key": secret("hunter2")}})
	network.ok("stack", "init", "dev")
	network.up()

	w.program(obj{"network": reference("network/dev")}, obj{"outputs": obj{"both": `${network.outputs["id"]} ${network.outputs["key"]}`}})
	w.plunge("preview").fails().says("unknown stack")
	w.write("plunge.yaml", "stores:\n  network/dev: plunge+"+mems3.URL(server.URL)+"\n")
	bucket.Take()
	w.up("--stack", "dev")
	require.Equal(t, "vpc-1 hunter2\n", w.ok("stack", "output", "both", "--show-secrets", "--stack", "dev").stdout)
	made := requests(bucket.Take())
	require.Empty(t, made.writes())
	for _, read := range made.reads() {
		_, key, _ := strings.Cut(read, ".pulumi/")
		require.Regexp(t, `^(stacks/network/dev\.json|records/stacks/network/dev/(outputs/|secrets$|handover$|resources/network-dev-))`, key)
	}
}
