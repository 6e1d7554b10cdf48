package e2e

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/plunge-iac/plunge/e2e/rig"
)

// bridgedToken returns the token that the dynamic bridge gives an AWS type, which is named without "aws_".
func bridgedToken(name string) string {
	camel := regexp.MustCompile(`_.`).ReplaceAllStringFunc(name, func(start string) string { return strings.ToUpper(start[1:]) })
	return "aws:index/" + camel + ":" + strings.ToUpper(camel[:1]) + camel[1:]
}

// motosHost begins the URL that moto gives a new queue. plunge finds the queue again under the URL that it would have in AWS.
var motosHost = regexp.MustCompile(`^http://[^/]+`)

func (w *world) awsIDs() map[resource.URN]resource.ID {
	ids := map[resource.URN]resource.ID{}
	for _, state := range w.export().Resources {
		if strings.HasPrefix(string(state.Type), "aws:") {
			ids[state.URN] = resource.ID(motosHost.ReplaceAllString(string(state.ID), "https://sqs."+region+".amazonaws.com"))
		}
	}
	return ids
}

// The real provider deploys one object of each type to moto, and the store is then lost.
func TestEveryTypeOnMotoIsFoundAgain(t *testing.T) {
	t.Parallel()
	body, err := os.ReadFile("testdata/aws-types.yaml")
	require.NoError(t, err)
	var inputs map[string]obj
	require.NoError(t, yaml.Unmarshal(body, &inputs))
	require.GreaterOrEqual(t, len(inputs), 80)
	var types []string
	program := obj{"moto": res("pulumi:providers:aws", obj{"region": region, "s3UsePathStyle": true, "maxRetries": 1})}
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		// Many services take no underscore in a name.
		types, program[name] = append(types, "aws_"+name), named(strings.ReplaceAll(name, "_", "-"), res(bridgedToken(name), inputs[name], obj{"provider": "${moto}"}))
	}
	aws := moto{t, rig.SteadyMoto(t)}
	// The provider puts the account in front of the endpoint's host for a bucket's tags. As a proxy, moto gets that call too.
	w := aws.bridged(types...).with("HTTP_PROXY=" + aws.url)
	w.program(program)
	w.ok("stack", "init", "dev")
	w.up("--skip-preview", "--parallel=200")
	made := w.awsIDs()
	require.Len(t, made, len(inputs))

	w.loseStore()
	rerun := w.up("--skip-preview", "--parallel=200", "--continue-on-error")
	for urn, id := range made {
		require.Contains(t, rerun.stderr, "plunge: bound "+string(urn)+" to "+string(id)+",")
	}
	require.Equal(t, made, w.awsIDs())
}
