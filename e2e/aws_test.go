package e2e

import (
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/e2e/sandbox"
	"github.com/plunge-iac/plunge/records"
)

type moto struct {
	t   *testing.T
	url string
}

// call makes a call of one of AWS's JSON APIs.
func (m moto) call(service, target string, request obj) obj {
	m.t.Helper()
	return rig.CallMoto(m.t, m.url, service, target, request)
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
func (m moto) bridged(types ...string) *world {
	w := bareWorld(m.t)
	sandbox.UseAWSAt(w.env, m.url)
	sandbox.BridgeAWS(m.t, w.home, w.dir, types...)
	return w
}

// provider is a resource for a program: an AWS provider that has this moto as its endpoints, and a default tag.
func (m moto) provider() obj {
	endpoints := obj{}
	for _, service := range []string{"ec2", "iam", "logs", "resourcegroupstaggingapi", "sns", "ssm", "sts"} {
		endpoints[service] = m.url
	}
	return res("pulumi:providers:aws", obj{
		"region": region, "skipMetadataApiCheck": "true", "defaultTags": []obj{{"tags": obj{"team": "a"}}}, "endpoints": []obj{endpoints},
	})
}

// These run the stock CLI, the real bridge and the real Terraform provider. They share one moto as their AWS account.
func TestTheRealAWSProvider(t *testing.T) {
	t.Parallel()
	url := rig.SteadyMoto(t)
	together(t, "main", func(t *testing.T) { markBindAndReleaseOnAWS(t, moto{t, url}) })
	together(t, "audit", func(t *testing.T) { auditOnAWS(t, moto{t, url}) })
}

func markBindAndReleaseOnAWS(t *testing.T, aws moto) {
	w := aws.bridged("aws_sns_topic", "aws_sns_topic_policy", "aws_cloudwatch_log_group", "aws_iam_role", "aws_vpc")

	const snsTopic, logGroup = "aws:index/snsTopic:SnsTopic", "aws:index/cloudwatchLogGroup:CloudwatchLogGroup"
	const topicPolicy, iamRole = "aws:index/snsTopicPolicy:SnsTopicPolicy", "aws:index/iamRole:IamRole"
	const network = "aws:index/vpc:Vpc"
	document := `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Principal":{"Service":"sns.amazonaws.com"},"Action":"sts:AssumeRole"}]}`
	on := obj{"provider": "${moto}"}
	w.program(obj{
		"moto":    aws.provider(),
		"events":  res(snsTopic, obj{"displayName": obj{"fn::secret": "hunter2"}}, on),
		"logs":    res(logGroup, obj{"name": "logs", "tags": obj{"own": "tag"}}, obj{"provider": "${moto}", "parent": "${events}"}),
		"policy":  res(topicPolicy, obj{"arn": "${events.arn}", "policy": document}, on),
		"role":    res(iamRole, obj{"assumeRolePolicy": document}, on),
		"network": res(network, obj{"cidrBlock": "10.0.0.0/16"}, obj{"provider": "${moto}", "ignoreChanges": []string{"tags"}}),
	})
	w.ok("stack", "init", "dev")
	w.up()
	require.ElementsMatch(t, []string{spelt(snsTopic + "::events"), spelt(snsTopic + "+24" + logGroup + "::logs"), spelt(network + "::network")}, aws.marked())
	require.Equal(t, records.Autoname{By: records.NamedByPlunge, Name: w.stable(snsTopic, "events"), PreventsDuplicate: true}, w.autoname(snsTopic, "events"))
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

	w.ok("destroy", "--yes")
	require.Empty(t, aws.marked())
	require.EqualValues(t, 7, aws.call("logs", "Logs_20140328.DescribeLogGroups", obj{"logGroupNamePrefix": "logs"})["logGroups"].([]any)[0].(obj)["retentionInDays"])
}
