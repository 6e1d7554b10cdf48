// Prints the class of the error that the Automation API throws. Usage: node errorclass.js select|create|up <stack>
const pulumi = require("@pulumi/pulumi");
const { LocalWorkspace } = pulumi.automation;

const [command, stackName] = process.argv.slice(2);
const program = async () => {
  new pulumi.CustomResource("aws:sqs/queue:Queue", "jobs", { password: pulumi.secret("hunter2") }, { version: "1.0.0" });
};
const stack = { projectName: "shop", stackName, program };
const commands = {
  select: () => LocalWorkspace.selectStack(stack),
  create: () => LocalWorkspace.createStack(stack),
  up: async () => (await LocalWorkspace.selectStack(stack)).up(),
};

commands[command]().catch((error) => {
  console.log(error.constructor.name);
  console.error(String(error));
  process.exit(1);
});
