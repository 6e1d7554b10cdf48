// An Automation API program that knows nothing of plunge, and asks about a stack's past without updating it.
const { LocalWorkspace } = require("@pulumi/pulumi/automation");

async function main() {
  const stack = await LocalWorkspace.selectStack({ stackName: "dev", workDir: "." });
  const describe = (update) => (update ? `${update.kind} ${update.result} ${update.message}` : "none");
  console.log("info:", describe(await stack.info()));
  console.log("history:", (await stack.history()).map(describe).join(", "));
  await stack.refresh({ previewOnly: true });
  await stack.destroy({ previewOnly: true });
  const renamed = await stack.rename({ stackName: "later" });
  console.log("renamed:", describe(renamed.summary));
  await stack.rename({ stackName: "dev" });
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
