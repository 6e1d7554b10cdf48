package twin

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// deployer is an Automation API program that prints how its update ended. OWN_CLI has it bring its own CLI.
const deployer = `
const pulumi = require("@pulumi/pulumi");
const { LocalWorkspace, PulumiCommand } = pulumi.automation;
const program = async () => void new pulumi.CustomResource("aws:sqs/queue:Queue", "jobs", {});
(async () => {
  const pulumiCommand = await PulumiCommand.get({ root: process.env.OWN_CLI });
  const stack = await LocalWorkspace.createOrSelectStack({ projectName: "shop", stackName: "dev", program }, { pulumiCommand });
  return (await stack.up()).summary.result;
})().then(console.log, (error) => {
  console.log(error.constructor.name);
  console.error(String(error));
  process.exit(1);
});`

// startDeployer runs the program with node, which on plunge's side is under `plunge run`.
func (s *side) startDeployer() (wait func() result) {
	script := s.write("deploy.js", deployer)
	if !s.isStock {
		return s.start("run", "--", "node", script)
	}
	node := *s
	node.cli = filepath.Join(s.installation, "node")
	return node.start(script)
}

func (s *side) awaitCreate() {
	require.Eventually(s.t, func() bool {
		calls, _ := s.simcloud().Calls()
		return slices.ContainsFunc(calls, func(call simcloud.Call) bool { return call.Method == "Create" })
	}, patience, 20*time.Millisecond, "no create has begun under %s", s)
}

func TestASecondAutomationAPIUpdateMeetsTheFirst(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated, withNode)
	tw.faults(simcloud.Fault{Method: "Create", Effect: simcloud.Hold})
	tw.each(func(s *side) {
		waitForFirst := s.startDeployer()
		s.awaitCreate()
		second := s.startDeployer()()
		require.NoError(t, s.simcloud().SetRules(simcloud.Rules{}))
		first := waitForFirst()
		assert.Equal(t, "ConcurrentUpdateError\n", second.stdout, "under %s:\n%s", s, second.stderr)
		assert.Equal(t, "succeeded\n", first.stdout, "under %s:\n%s", s, first.stderr)
	})
	require.Empty(t, tw.compareObjects(nil))
}

// Such a program runs on the stock login on both sides, and plunge says so.
func TestAnAutomationAPIProgramThatBringsItsOwnCLI(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated, withNode)
	tw.each(func(s *side) {
		s.env["OWN_CLI"] = s.mkdir("own")
		require.NoError(t, os.Symlink(s.installation, filepath.Join(s.env["OWN_CLI"], "bin")))
		s.env["PULUMI_BACKEND_URL"] = "file://" + s.mkdir("login")
		r := s.startDeployer()()
		require.Equal(t, "succeeded\n", r.stdout, "under %s:\n%s", s, r.stderr)
		require.Len(t, s.cloud.objects(), 1)
		if !s.isStock {
			assert.Regexp(t, "plunge: warning: .*(runs without plunge|no Pulumi command under plunge)", r.stderr)
		}
	})
}
