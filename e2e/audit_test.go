package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
	"github.com/plunge-iac/plunge/internal/report"
)

type audited struct {
	report.Audit
	w *world
}

// audit checks the exit code, and that the audit has changed nothing and shown no secret.
func (w *world) audit(code int, args ...string) audited {
	w.t.Helper()
	store, objects, calls := files(w.t, w.store), w.objects(), w.watch()
	r := w.plunge(append([]string{"audit", "--json"}, args...)...).exits(code)
	require.Equal(w.t, store, files(w.t, w.store))
	require.Equal(w.t, objects, w.objects())
	require.Empty(w.t, calls(mutations...))
	require.NotContains(w.t, r.all(), "hunter")
	return audited{parse[report.Audit](w.t, r.stdout), w}
}

// finds compares all that is not in sync, each as its state, its name and its drifted properties.
func (a audited) finds(want ...string) audited {
	a.w.t.Helper()
	var got []string
	for _, object := range a.Objects {
		words := []string{string(object.State), object.URN.Name()}
		for _, p := range object.Properties {
			if p.Secret {
				words = append(words, p.Path+"=secret")
			} else {
				words = append(words, p.Path+"="+string(p.Recorded)+">"+string(p.Live))
			}
		}
		if object.State != report.InSync {
			got = append(got, strings.Join(words, " "))
		}
	}
	require.ElementsMatch(a.w.t, want, got, "%s", a.Text(report.Screen{}))
	return a
}

// follow pastes one of a finding's commands into a shell, and says yes.
func (a audited) follow(name string, remedy int) {
	a.w.t.Helper()
	i := slices.IndexFunc(a.Objects, func(object report.Object) bool { return object.URN.Name() == name && object.State.IsFinding() })
	require.NotEqual(a.w.t, -1, i, name)
	command, positional, _ := strings.Cut(a.Objects[i].Remedies[remedy].Command, " -- ")
	a.w.spawn("/bin/sh", "-c", command+" --yes "+positional).wait().exits(0)
}

// agreesWithRefresh compares the drifted objects with those that the engine's own refresh would update.
func (a audited) agreesWithRefresh() {
	a.w.t.Helper()
	var want, got []string
	shown := a.w.ok("refresh", "--preview-only", "--diff").stdout
	for _, step := range regexp.MustCompile(`(?m)^ *~ \S+ \(update\).*\n(?: +\[id=.*\n)? +\[urn=(.*)\]`).FindAllStringSubmatch(shown, -1) {
		want = append(want, step[1])
	}
	for _, object := range a.Objects {
		if object.State == report.Drifted {
			got = append(got, string(object.URN))
		}
	}
	require.ElementsMatch(a.w.t, want, got, "%s", shown)
}

func TestAudit(t *testing.T) {
	t.Parallel()
	w := newWorld(t).with(simcloud.PlainVariable + "=1")
	const odd = "it's `a` | <b> @c"
	resources := obj{
		"steady": res(queue, obj{"value": "a"}, obj{"ignoreChanges": []string{"value"}}), "access": res(policy),
		odd: res(queue, obj{"value": "a"}), "sealed": res(queue, obj{"value": secret("hunter2")}),
		"lost": res(queue), "bare": res(queue), "taken": res(queue), "kept": res(queue, nil, obj{"retainOnDelete": true}),
	}
	w.program(resources)
	w.ok("audit").says("every type: the stack has no provider to list with")
	w.up()
	delete(resources, "kept")
	w.program(resources)
	w.up()
	clean := w.audit(0).finds()
	require.Equal(t, 7, clean.Counts[report.InSync])
	require.Equal(t, []report.Unlisted{{Package: "aws", Types: []string{policy}, Why: "their objects carry no markers"}}, clean.Unlisted)

	for id, value := range map[string]string{"steady-1": "b", "it-s-a-b-c-1": "\x1b[2J", "sealed-1": "hunter3"} {
		object := w.objects()[id]
		object.Value = value
		require.NoError(t, w.cloud.Put(object))
	}
	// A copy has taken the lost one's markers.
	w.put("aws_sqs_queue", "copy", w.objects()["lost-1"].Tags)
	require.NoError(t, w.cloud.Remove(w.objects()["lost-1"]))
	w.put("aws_sqs_queue", "stray", map[string]string{"plunge-stack": "shop/dev", "plunge-urn": queue + "::stray"})
	w.setTags("bare-1", nil)
	w.setTags("taken-1", map[string]string{"plunge-stack": "shop/prod", "plunge-urn": queue + "::taken"})
	found := w.through(w.plunged()).audit(2).finds("drifted "+odd+` value="a">"\u001b[2J"`, "drifted sealed value=secret",
		"gone lost", "orphan lost", "orphan stray", "unmarked bare", "other-owner taken")

	screen := w.onScreen(60, "audit").exits(2).fits(60).says("\x1b[33mdrifted\x1b[m", "7 findings.", "plunge claim '"+w.urn(queue, "bare")+"' --stack organization/shop/dev")
	require.NotContains(t, screen.stdout, "\x1b[2J")
	require.NotContains(t, w.with("NO_COLOR=1").onScreen(60, "audit").exits(2).stdout, "\x1b")
	w.plunge("audit", "--markdown").exits(2).says("### Drifted: `` " + odd + " (")

	// One resource, with no project and no Pulumi, and the store in a flag.
	calls, listings := w.watch(), w.index.Listings()
	away := w.in("away", "").with("PLUNGE_BACKEND_URL", "PATH="+binaries.Dir)
	one := away.audit(2, "--resource", w.urn(queue, "bare"), "--backend", w.env["PLUNGE_BACKEND_URL"]).finds("unmarked bare")
	require.Equal(t, []string{"Read bare"}, calls("Read", "GetMapping"))
	require.Equal(t, listings, w.index.Listings())
	one.follow("bare", 0)

	found.follow(odd, 0)
	found.follow("sealed", 1)
	found.follow("taken", 0)
	found.follow("stray", 2)
	found.follow("lost", 0)
	w.audit(2).finds("orphan lost").follow("lost", 0)
	w.audit(0).finds()
	require.Empty(t, w.objects()["copy"].Tags)

	// A live run's object has markers before it has a record.
	resources["new"] = res(queue)
	w.program(resources)
	run := w.inside(simcloud.Fault{Method: "Create", Name: "new", Effect: simcloud.HoldReply}, "up", "--target", w.urn(queue, "new"))
	eventually(t, "the new object", func() bool { return slices.Contains(w.ids(), "new-1") })
	audited{parse[report.Audit](t, w.ok("audit", "--json").stdout), w}.finds("changing new")
	w.faults(simcloud.Fault{Method: "Read", Name: "bare", Effect: simcloud.Fail})
	run.wait().exits(0)

	w.index.Deny()
	blind := w.audit(1).finds("unknown bare")
	require.Equal(t, "tag:GetResources", blind.Unlisted[0].Permission)
	w.with("PULUMI_CONFIG_PASSPHRASE=wrong").plunge("audit").exits(1).says("incorrect passphrase")
	w.plunge("audit", "--resource", w.urn(queue, "none")).exits(1).says("has no record of")
	require.NoError(t, os.RemoveAll(filepath.Join(w.pulumiHome, "plugins/resource-aws-v1.0.0")))
	w.plunge("audit").exits(1).says("9 could not tell", "\n    pulumi plugin install resource aws\n")
}

// auditOnAWS is one of the tests of the real AWS provider.
func auditOnAWS(t *testing.T, aws moto) {
	w := aws.bridged("aws_sns_topic", "aws_sns_topic_policy", "aws_cloudwatch_log_group", "aws_iam_role", "aws_ssm_parameter")
	w.project = "audit"
	const iamRole = "aws:index/iamRole:IamRole"
	document := `{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Principal": {"Service": "sns.amazonaws.com"}, "Action": "sts:AssumeRole"}]}`
	on := obj{"provider": "${moto}"}
	w.program(obj{
		"moto":   aws.provider(),
		"events": res("aws:index/snsTopic:SnsTopic", nil, on),
		"policy": res("aws:index/snsTopicPolicy:SnsTopicPolicy", obj{"arn": "${events.arn}", "policy": document}, on),
		"logs":   res("aws:index/cloudwatchLogGroup:CloudwatchLogGroup", obj{"name": "audited", "retentionInDays": 7}, on),
		"token":  res("aws:index/ssmParameter:SsmParameter", obj{"name": "token", "type": "String", "value": secret("hunter2")}, on),
		"role":   res(iamRole, obj{"assumeRolePolicy": document}, on),
	})
	w.ok("stack", "init", "dev")
	w.up()
	w.audit(0).finds()

	aws.call("logs", "Logs_20140328.PutRetentionPolicy", obj{"logGroupName": "audited", "retentionInDays": 30})
	aws.call("logs", "Logs_20140328.TagLogGroup", obj{"logGroupName": "audited", "tags": obj{"by": "hand"}})
	aws.call("ssm", "AmazonSSM.PutParameter", obj{"Name": "token", "Type": "String", "Value": "hunter3", "Overwrite": true})
	// The stack's only role.
	require.NoError(t, os.Remove(filepath.Join(w.recordsDir(), w.key(w.urn(iamRole, "role")))))
	w.audit(2).finds(`drifted logs retentionInDays=7>30 tags.by=>"hand" tagsAll.by=>"hand"`, "drifted token value=secret version=1>2", "orphan role").agreesWithRefresh()
}

// auditOnKubernetes is one of the tests of the real Kubernetes provider.
func auditOnKubernetes(t *testing.T, k kubeWorld) {
	app, named := obj{"app": "web"}, func(name string) obj { return obj{"name": name, "annotations": unawaited} }
	k.program(obj{
		"settings": res(configMap, obj{"metadata": named("settings"), "data": obj{"mode": "a"}}),
		"shared":   res(configMap, obj{"metadata": named("shared"), "data": obj{}}),
		"token":    res("kubernetes:core/v1:Secret", obj{"metadata": named("token"), "stringData": obj{"token": secret("hunter2")}}),
		"front":    res(service, obj{"metadata": named("front"), "spec": obj{"selector": app, "ports": []obj{{"port": 80}}}}),
		"web":      res(deployment, obj{"metadata": named("web"), "spec": obj{"replicas": 1, "selector": obj{"matchLabels": app}, "template": pod(app, "Always")}}),
	})
	k.up()
	patch := func(path string, body obj) {
		require.Equal(t, http.StatusOK, k.cluster.Call(http.MethodPatch, path, body, nil))
	}
	// What a controller does is no drift.
	patch(k.path("deployments")+"/web/status", obj{"status": obj{"replicas": 1, "observedGeneration": 1}})
	patch(k.path("deployments")+"/web", obj{"metadata": obj{"annotations": obj{"deployment.kubernetes.io/revision": "1"}}})
	k.audit(0).finds()

	patch(k.path("deployments")+"/web", obj{"spec": obj{"replicas": 3}})
	patch(k.path("configmaps")+"/settings", obj{"data": obj{"mode": "b"}})
	patch(k.path("secrets")+"/token", obj{"stringData": obj{"token": "hunter3"}})
	require.Equal(t, http.StatusCreated, k.cluster.Call(http.MethodPost, k.path("configmaps"), obj{"metadata": obj{"name": "stray", "labels": k.labels(configMap, "stray")}}, nil))
	found := k.audit(2).finds("drifted web spec.replicas=1>3", `drifted settings data.mode="a">"b"`, "drifted token data=secret", "orphan stray")
	found.agreesWithRefresh()
	found.follow("stray", 0)
	require.Empty(t, k.list("configmaps")["stray"].Metadata.Labels)

	k.ok("stack", "init", "prod", "--no-select")
	other := k
	other.world = k.with()
	other.stack = "prod"
	patch(k.path("configmaps")+"/shared", obj{"metadata": obj{"labels": other.labels(configMap, "shared")}})
	taken := k.audit(2, "--resource", k.urn(configMap, "shared")).finds("other-owner shared")
	require.Contains(t, taken.Objects[0].Remedies[0].Command, " --from audit/prod ")
	taken.follow("shared", 0)
	k.audit(0, "--resource", k.urn(configMap, "shared"))
}
