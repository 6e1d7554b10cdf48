package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/records"
)

var awsSettings = []string{"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_REGION=us-east-1"}

type moto struct {
	t   *testing.T
	url string
}

// call makes a call of one of AWS's JSON APIs. moto routes by the signature's scope, and checks no more of it.
func (m moto) call(service, target string, request obj) obj {
	m.t.Helper()
	body, err := json.Marshal(request)
	require.NoError(m.t, err)
	post, err := http.NewRequestWithContext(m.t.Context(), http.MethodPost, m.url, bytes.NewReader(body))
	require.NoError(m.t, err)
	post.Header.Set("Content-Type", "application/x-amz-json-1.1")
	post.Header.Set("X-Amz-Target", target)
	post.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/"+service+"/aws4_request, SignedHeaders=host, Signature=0")
	response, err := http.DefaultClient.Do(post)
	require.NoError(m.t, err)
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	require.NoError(m.t, err)
	require.Equal(m.t, http.StatusOK, response.StatusCode, "%s", body)
	if len(body) == 0 {
		return nil
	}
	return parse[obj](m.t, string(body))
}

// marked asks the tagging API for the stack's objects, as any tool could, and returns their URN markers.
func (m moto) marked() (urns []string) {
	found := m.call("tagging", "ResourceGroupsTaggingAPI_20170126.GetResources",
		obj{"TagFilters": []obj{{"Key": "plunge-stack", "Values": []string{"shop/dev"}}}})
	for _, object := range found["ResourceTagMappingList"].([]any) {
		for _, tag := range object.(obj)["Tags"].([]any) {
			if tag.(obj)["Key"] == "plunge-urn" {
				urns = append(urns, tag.(obj)["Value"].(string))
			}
		}
	}
	return urns
}

// bridged is a world whose aws package is the real bridge over the real Terraform provider, with those types.
func bridged(t *testing.T, types ...string) *world {
	w := bareWorld(t).with(awsSettings...).with("PLUNGE_LISTERS")
	w.link(rig.Part(t, "bridge")+"/pulumi-resource-terraform-provider",
		"home/.pulumi/plugins/resource-terraform-provider-v3.120.0/pulumi-resource-terraform-provider")
	includes, err := json.Marshal(types)
	require.NoError(t, err)
	w.declarePackage("terraform-provider", "3.120.0", fmt.Sprintf(`{"local":{"path":%q},"includes":%s}`, w.terraformProvider("aws"), includes))
	return w
}

// terraformProvider returns a script that runs one. The bridge would leave it running, with or without plunge.
func (w *world) terraformProvider(name string) string {
	found, _ := filepath.Glob(rig.Part(w.t, "terraform-"+name) + "/plugins/*/hashicorp/*/*/*/terraform-provider-*")
	require.Len(w.t, found, 1)
	tied := ""
	if setpriv, err := exec.LookPath("setpriv"); err == nil {
		tied = setpriv + " --pdeathsig KILL "
	}
	return w.write("bin/terraform-provider-"+name, "#!/bin/sh\nexec "+tied+found[0]+" \"$@\"\n")
}

// The main job: the stock CLI, the real bridge, the real Terraform provider, and moto for AWS.
func TestTheRealAWSProvider(t *testing.T) {
	t.Parallel()
	w := bridged(t, "aws_sns_topic", "aws_sns_topic_policy", "aws_cloudwatch_log_group", "aws_iam_role", "aws_vpc")
	aws := moto{t, rig.SteadyMoto(t)}

	const snsTopic, logGroup = "aws:index/snsTopic:SnsTopic", "aws:index/cloudwatchLogGroup:CloudwatchLogGroup"
	const topicPolicy, iamRole = "aws:index/snsTopicPolicy:SnsTopicPolicy", "aws:index/iamRole:IamRole"
	const network = "aws:index/vpc:Vpc"
	document := `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Principal":{"Service":"sns.amazonaws.com"},"Action":"sts:AssumeRole"}]}`
	on := obj{"provider": "${moto}"}
	w.program(obj{
		"moto": res("pulumi:providers:aws", obj{
			"region": "us-east-1", "skipMetadataApiCheck": "true", "defaultTags": []obj{{"tags": obj{"team": "a"}}},
			"endpoints": []obj{{"sns": aws.url, "logs": aws.url, "iam": aws.url, "sts": aws.url, "ec2": aws.url, "resourcegroupstaggingapi": aws.url}},
		}),
		"events":  res(snsTopic, obj{"displayName": obj{"fn::secret": "hunter2"}}, on),
		"logs":    res(logGroup, obj{"name": "logs", "tags": obj{"own": "tag"}}, obj{"provider": "${moto}", "parent": "${events}"}),
		"policy":  res(topicPolicy, obj{"arn": "${events.arn}", "policy": document}, on),
		"role":    res(iamRole, obj{"assumeRolePolicy": document}, on),
		"network": res(network, obj{"cidrBlock": "10.0.0.0/16"}, obj{"provider": "${moto}", "ignoreChanges": []string{"tags"}}),
	})
	w.ok("stack", "init", "dev")
	w.up()
	require.ElementsMatch(t, []string{spelt(snsTopic + "::events"), spelt(snsTopic + "+24" + logGroup + "::logs"), spelt(network + "::network")}, aws.marked())
	require.Equal(t, records.Autoname{By: records.NamedByPlunge, Name: w.stable(snsTopic, "events"), C1: true}, w.autoname(snsTopic, "events"))
	require.Equal(t, "aws+3Aindex/iamRole:IamRole::role", w.record(w.urn(iamRole, "role")).States[0].Outputs["tags"].(obj)["plunge-urn"])
	require.Equal(t, records.ByMarker, w.record(w.urn(snsTopic, "events")).Ownership.By)
	require.Equal(t, "the type has no tags argument", w.record(w.urn(topicPolicy, "policy")).Ownership.Why)

	// The first refresh may learn of values that the cloud filled in after the create.
	w.up().says("7 unchanged")
	before := w.stored()
	w.up().says("7 unchanged")
	require.Equal(t, before, w.stored())
	for key, body := range before {
		require.NotContains(t, body, "hunter2", key)
	}

	ids := func() map[resource.URN]resource.ID {
		all := map[resource.URN]resource.ID{}
		for _, state := range w.export().Resources {
			if strings.HasPrefix(string(state.Type), "aws:") {
				all[state.URN] = state.ID
			}
		}
		return all
	}
	made := ids()
	w.loseStore()
	require.Equal(t, 4, strings.Count(w.up().says("lost: "+topicPolicy+"\n").stderr, "plunge: bound "))
	require.Equal(t, made, ids())
	w.up().says("7 unchanged")
	before = w.stored()
	for key, body := range before {
		require.NotContains(t, body, "hunter2", key)
	}

	aws.call("logs", "Logs_20140328.UntagLogGroup", obj{"logGroupName": "logs", "tags": []string{"plunge-stack", "plunge-urn"}})
	w.plunge("destroy", "--yes").refused("DeleteRefusedError").says("would delete 1 object", "carries none")
	w.plunge("destroy", "--yes", "--skip-preview").refused("DeleteRefusedError")
	require.Equal(t, before, w.stored())
	require.Len(t, aws.marked(), 2)

	w.ok("claim", "--all", "--yes").says("Claimed: 1", "Marked already: 3", "the type has no tags argument")
	require.Len(t, aws.marked(), 3)
	w.up("--expect-no-changes", "--refresh=false")
	other := w.with("PULUMI_STACK=other")
	other.ok("stack", "init", "other", "--no-select")
	other.plunge("preview").refused("OverwriteRefusedError").says("logs", `plunge-stack="shop/dev"`)

	// A change of markers leaves what has drifted, and the tags of others.
	logs, logsURN := obj{"logGroupName": "logs"}, w.urn(snsTopic+"$"+logGroup, "logs")
	aws.call("logs", "Logs_20140328.TagLogGroup", obj{"logGroupName": "logs", "tags": obj{"cost": "42"}})
	aws.call("logs", "Logs_20140328.PutRetentionPolicy", obj{"logGroupName": "logs", "retentionInDays": 7})
	unmarked := obj{"tags": obj{"cost": "42", "own": "tag", "team": "a"}}
	w.ok("release", logsURN, "--yes")
	require.Equal(t, unmarked, aws.call("logs", "Logs_20140328.ListTagsLogGroup", logs))
	aws.call("logs", "Logs_20140328.TagLogGroup", obj{"logGroupName": "logs", "tags": obj{"plunge-stack": "shop/gone", "plunge-urn": "x"}})
	w.ok("release", logsURN, "--id", "logs", "--from", "shop/gone", "--yes")
	require.Equal(t, unmarked, aws.call("logs", "Logs_20140328.ListTagsLogGroup", logs))

	w.ok("destroy", "--yes", "--skip-preview")
	require.Empty(t, aws.marked())
	require.EqualValues(t, 7, aws.call("logs", "Logs_20140328.DescribeLogGroups", obj{})["logGroups"].([]any)[0].(obj)["retentionInDays"])
}
