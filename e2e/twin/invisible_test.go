package twin

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// These scenarios show that nothing which belongs to the user sees the markers.

// tagReaders is a program that exports, as text, the tags of objects that it makes, reads and looks up. It also hands
// them to a dynamic provider, whose calls do not pass through plunge.
const tagReaders = `
const make = (type, name, inputs, options) =>
  new pulumi.CustomResource(type, name, { tags: undefined, labels: undefined, effectiveLabels: undefined, ...inputs }, options);
const seen = (tags) => pulumi.unsecret(tags).apply((t) => Array.isArray(t) ? t.map((pair) => pair.key).join() : t ? Object.keys(t).sort().join() : "none");
const jobs = make("aws:sqs/queue:Queue", "jobs", { value, tags: { team: "a" } });
exports.tagged = seen(jobs.tags);
exports.untagged = seen(make("aws:sqs/queue:Queue", "bare", { value }).tags);
exports.empty = seen(make("aws:sqs/queue:Queue", "empty", { value, tags: {} }).tags);
exports.ignored = seen(make("aws:sqs/queue:Queue", "ignored", { value }, { ignoreChanges: ["*"] }).tags);
exports.secret = seen(make("aws:sqs/queue:Queue", "private", { value, tags: pulumi.secret({ team: "the-secret-team" }) }).tags);
exports.pairs = seen(make("aws-native:logs:LogGroup", "logs", { value, tags: [{ key: "team", value: "a" }] }).tags);
exports.labels = seen(make("gcp:pubsub/topic:Topic", "events", { value, labels: { team: "a" } }).effectiveLabels);
exports.read = seen(make("aws:sqs/queue:Queue", "read", {}, { id: jobs.id }).tags);
exports.lookedUp = seen(jobs.id.apply(async (id) => (await pulumi.runtime.invoke("aws:sqs/getQueue:getQueue", { id })).tags));
const echo = { create: async (inputs) => ({ id: "echo", outs: { given: inputs.tags } }), update: async (id, olds, news) => ({ outs: { given: news.tags } }) };
exports.dynamic = seen(new pulumi.dynamic.Resource(echo, "echo", { tags: jobs.tags, given: undefined }).given);
`

// withNativeAWS is a setup that installs the simulated provider as aws-native, with a description of one of its types.
func withNativeAWS(s *side) {
	alsoAs("aws-native")(s)
	s.env["PLUNGE_AWS_NATIVE_METADATA"] = s.write("metadata.json", simcloud.NativeMetadata)
}

func TestAProgramDoesNotSeeTheMarkers(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated, withKeyService, withNode, alsoAs("gcp"), withNativeAWS)
	tw.javaScript(`const value = "first";` + tagReaders)
	tw.up()
	for _, name := range []string{"jobs", "bare", "empty", "private", "logs", "events"} {
		require.Contains(t, tw.plunge.held(name).tags, "plunge-urn", name)
	}
	// Now the program gets its outputs from the records, then from a refresh, and then from updates.
	tw.up("--expect-no-changes", noNextPreview)
	tw.up("--refresh", noNextPreview)
	tw.javaScript(`const value = "second";` + tagReaders)
	require.NotContains(t, tw.up("--diff", noNextPreview).plunge.stdout, "plunge-")
	tw.destroy(noNextPreview)
}

func TestAPolicyPackDoesNotSeeTheMarkers(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated, withKeyService, withNode)
	tw.write("policy/PulumiPolicy.yaml", "runtime: nodejs\n")
	tw.write("policy/package.json", `{"version": "1.0.0"}`)
	tw.write("policy/index.js", `
const judge = ({ props }, report) => {
  for (const key of Object.keys(props.tags ?? {})) if (!["team", "count"].includes(key)) report(key + " is not an allowed tag");
};
new (require("@pulumi/policy").PolicyPack)("rules", { policies: [
  { name: "inputs", description: "Only some tags are allowed.", enforcementLevel: "mandatory", validateResource: judge },
  { name: "outputs", description: "Only some tags are allowed.", enforcementLevel: "mandatory",
    validateStack: ({ resources }, report) => resources.forEach((resource) => judge(resource, report)) },
  { name: "count", description: "A resource says how many tags it has.", enforcementLevel: "remediate",
    remediateResource: ({ type, props }) => {
      const tags = { ...props.tags, count: String(Object.keys(props.tags ?? {}).length) };
      // One remediation keeps the inputs that it does not know, and the other returns new ones.
      if (type.endsWith("Queue")) return { ...props, tags };
      if (type.endsWith("Topic")) return { name: props.name, tags };
    } },
] });`)
	tw.program(obj{"jobs": res(queue, obj{"tags": obj{"team": "a"}}), "events": res(topic), "deployer": res(role)})
	tw.up("--policy-pack", "policy", noNextPreview)
	for _, name := range []string{"jobs", "events", "deployer"} {
		require.Contains(t, tw.plunge.held(name).tags, "plunge-urn", name)
	}
	tw.up("--policy-pack", "policy", "--expect-no-changes", noNextPreview)
	tw.destroy(noNextPreview)
}

func TestASavedPlanWithTagsThatAreNotKnownYet(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated, withKeyService, withNode, func(s *side) { s.env["PULUMI_EXPERIMENTAL"] = "true" })
	tw.javaScript(`
const first = new pulumi.CustomResource("aws:sqs/queue:Queue", "first", { arn: undefined });
new pulumi.CustomResource("aws:sqs/queue:Queue", "second", { tags: first.arn.apply((arn) => ({ after: arn })) });
new pulumi.CustomResource("aws:sqs/queue:Queue", "third", { tags: first.arn.apply(() => ({})) });`)
	tw.step("preview", "--save-plan", "plan.json")
	tw.up("--plan", "plan.json", noNextPreview)
	require.Contains(t, tw.plunge.held("third").tags, "plunge-urn")
}
