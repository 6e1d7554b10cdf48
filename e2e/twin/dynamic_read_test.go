package twin

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestADynamicProviderWithAPoorRead(t *testing.T) {
	t.Parallel()
	for name, read := range map[string]string{
		"returns less than its create": `async (id) => ({ id, props: {} })`,
		"throws":                       `async () => { throw new Error("read is not supported"); }`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tw := newTwin(t, simulated, withNode)
			tw.javaScript(`
const provider = { create: async () => ({ id: "key", outs: { value: "issued once" } }), read: ` + read + ` };
const key = new pulumi.dynamic.Resource(provider, "key", { value: undefined });
new pulumi.CustomResource("aws:sqs/queue:Queue", "jobs", { value: key.value });
exports.value = key.value;`)
			tw.up(noNextPreview)
			tw.up()
			require.Contains(t, encode(t, tw.plunge.simulatedObject("jobs")), "issued once")
		})
	}
}
