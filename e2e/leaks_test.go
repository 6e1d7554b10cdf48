package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// The world's secret watch fails each of these tests if a secret shows anywhere.

func TestAProvidersErrorIsMasked(t *testing.T) {
	t.Parallel()
	const token, password, key = "config-token", `pass"word\1`, "first line of a key\nsecond line of a key"
	w := newWorld(t).with(simcloud.PlainVariable + "=1")
	w.ok("config", "set", "--secret", "aws:token", token)
	program := obj{"a": res(queue, obj{"password": secret(password), "value": secret(key)})}
	w.program(program)
	w.up()
	for _, part := range []string{`pass\"word\\1`, "first line of a key", "second line of a key"} {
		w.secrets.Learn(part)
	}
	message := fmt.Sprintf("rejected %s and %q and %s", token, password, key)

	w.faults(simcloud.Fault{Method: "Read", Effect: simcloud.Fail, Message: message})
	w.plunge("destroy", "--yes").refused("DeleteRefusedError").says(`rejected [secret] and "[secret]" and [secret]`)
	w.ok("up", "--yes").says("rejected [secret]")
	w.plunge("audit").fails().says("rejected [secret]")
	w.plunge("audit", "--json").fails().says("rejected [secret]")
	w.plunge("claim", "--all", "--yes").fails().says("rejected [secret]")
	program["a"].(obj)["properties"].(obj)["tags"] = obj{"a": "b"}
	w.program(program)
	w.plunge("up", "--yes", "--refresh=false").refused("OverwriteRefusedError").says("rejected [secret]")

	w.faults(simcloud.Fault{Method: "Configure", Effect: simcloud.Fail, Message: message})
	w.plunge("audit").fails().says("rejected [secret]")
	w.plunge("preview").fails().says("rejected [secret]")

	w.faults(simcloud.Fault{Method: "Read", Effect: simcloud.Crash, Message: message})
	w.plunge("destroy", "--yes").refused("DeleteRefusedError").says("ended early", "rejected [secret]")
	w.plunge("audit").fails().says("ended early", "rejected [secret]")
}

func TestTheDefaultRefreshStoresNoSecretInTheClear(t *testing.T) {
	t.Parallel()
	for name, setting := range map[string]string{"a provider that knows secrets": simcloud.PlainVariable, "one that does not": simcloud.PlainVariable + "=1"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t).with(setting)
			w.ok("config", "set", "--secret", "token", "config-token")
			// As a bucket reads back its policy, the reader shows what the other resource has written.
			w.program(obj{"policy": res(policy, obj{"value": secret("hunter2")}), "reader": res(queue, obj{"tags": obj{"a": "1"}})})
			w.up()
			reader := w.objects()["reader-1"]
			reader.Value = `{"condition": "hunter2", "other": "config-token"}`
			require.NoError(t, w.cloud.Put(reader))
			before := w.stored()
			w.ok("up", "--yes", "--expect-no-changes")
			require.Equal(t, before, w.stored())

			// Nor does the update that undoes another change store it.
			reader.Tags["a"] = "hunter2"
			require.NoError(t, w.cloud.Put(reader))
			w.ok("up", "--yes").says("puts back: tags")
			require.Equal(t, reader.Value, w.objects()["reader-1"].Value)
		})
	}
}

func TestADeniedReadIsNoAbsence(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	theirs := markersOf("shop/prod", topic+"::events")
	w.put("aws_sns_topic", "events", theirs)
	w.program(obj{"events": res(topic, obj{"name": "events"})})
	w.faults(simcloud.Fault{Method: "Read", Effect: simcloud.Fail, Message: "the topic does not exist or you do not have access to it"})
	w.plunge("up", "--yes").refused("OverwriteRefusedError").says("cannot be read")
	require.Equal(t, theirs, w.objects()["events"].Tags)
}
