// An Automation API program that knows nothing of plunge. Usage: node inline.js up|destroy
// @ts-check
const pulumi = require("@pulumi/pulumi");

/** @returns {Promise<Record<string, pulumi.Output<string>>>} */
async function program() {
  const queue = new pulumi.CustomResource("aws:sqs/queue:Queue", "jobs", { password: pulumi.secret("hunter2") });
  return { id: queue.id };
}

/** @param {string} command */
async function main(command) {
  const stack = await pulumi.automation.LocalWorkspace.createOrSelectStack({ projectName: "shop", stackName: "dev", program });
  console.log((await stack.workspace.whoAmI()).url);
  if (command === "destroy") {
    const { summary } = await stack.destroy();
    console.log(summary.kind, summary.result);
    return;
  }
  await stack.setConfig("token", { value: "hunter3", secret: true });
  const { summary, outputs } = await stack.up();
  console.log(summary.kind, summary.result, outputs.id.value, summary.config["shop:token"].value);
}

main(process.argv[2]).catch((error) => {
  console.error(String(error));
  process.exit(1);
});
