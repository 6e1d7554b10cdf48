package twin

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

func TestTheDependentsOfAReplacedNameFollowOnAWS(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, onMoto("aws_iam_role", "aws_iam_instance_profile", "aws_iam_role_policy_attachment",
		"aws_sns_topic", "aws_sns_topic_subscription", "aws_cloudwatch_log_group"))
	tw.outside(func(s *side) {
		s.moto().query("iam", "CreatePolicy", "PolicyName", "read",
			"PolicyDocument", `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:GetObject","Resource":"*"}]}`)
	})
	program := func(edition string, days int) {
		tw.program(obj{
			"server": res("aws:index/iamRole:IamRole", obj{
				"path":             "/" + edition + "/",
				"assumeRolePolicy": `{"Statement":[{"Action":"sts:AssumeRole","Effect":"Allow","Principal":{"Service":"ec2.amazonaws.com"}}],"Version":"2012-10-17"}`,
			}),
			"profile": res("aws:index/iamInstanceProfile:IamInstanceProfile", obj{"role": "${server.name}"}),
			"attachment": res("aws:index/iamRolePolicyAttachment:IamRolePolicyAttachment",
				obj{"role": "${server.name}", "policyArn": "arn:aws:iam::123456789012:policy/read"}),
			"events": res("aws:index/snsTopic:SnsTopic", obj{"displayName": edition}, obj{"replaceOnChanges": []string{"displayName"}}),
			"subscription": res("aws:index/snsTopicSubscription:SnsTopicSubscription",
				obj{"topicArn": "${events.arn}", "protocol": "sqs", "endpoint": "arn:aws:sqs:us-east-1:123456789012:inbox"}),
			// Nothing depends on this one, but its delete leaves it, so its name stays taken.
			"kept": res("aws:index/cloudwatchLogGroup:CloudwatchLogGroup",
				obj{"skipDestroy": true, "retentionInDays": days}, obj{"replaceOnChanges": []string{"retentionInDays"}}),
		})
	}
	program("one", 1)
	tw.up(noNextPreview)
	program("two", 3)
	tw.up(noNextPreview)
	require.Len(t, tw.plunge.held("profile").fields["roles"], 1)
}

const simulatedLogGroup = "aws:cloudwatch/logGroup:LogGroup"

func TestALogGroupWithSkipDestroyIsNewEachTime(t *testing.T) {
	t.Parallel()
	logGroupWithSkipDestroy(newTwin(t, simulated))
}

func logGroupWithSkipDestroy(tw *twin) {
	tw.program(obj{"logs": res(simulatedLogGroup, obj{"zone": "a", "skipDestroy": true})})
	tw.up(noNextPreview)
	tw.destroy(noNextPreview)
	tw.up(noNextPreview)
	tw.program(obj{"logs": res(simulatedLogGroup, obj{"zone": "b", "skipDestroy": true})})
	tw.up()
}

func TestALogGroupThatItsServiceHasMadeAgain(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated)
	tw.program(obj{"events": res(topic), "logs": res(simulatedLogGroup, obj{"name": "/sns/${events.name}"})})
	tw.up(noNextPreview)
	groups := map[*side]simcloud.Object{}
	tw.each(func(s *side) { groups[s] = s.simulatedObject("logs") })
	tw.destroy(noNextPreview)
	tw.outside(func(s *side) {
		group := groups[s]
		group.Tags = nil
		require.NoError(t, s.simcloud().Put(group))
	})
	r := tw.up(refused("NameInUseError"))
	require.Regexp(t, "to import: plunge import .* "+groups[tw.plunge].ID+"\n", r.plunge.stderr)
}
