package aws

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/listers/listertest"
)

func TestOnMoto(t *testing.T) {
	listertest.StayHome(t)
	moto := rig.Moto(t)
	send := func(service, body string, headers ...string) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, moto, strings.NewReader(body))
		require.NoError(t, err)
		// moto takes the service and the region from here, and checks no signature.
		request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=key/20250101/eu-west-1/"+service+"/aws4_request")
		for i := 0; i < len(headers); i += 2 {
			request.Header.Set(headers[i], headers[i+1])
		}
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		require.Equal(t, http.StatusOK, response.StatusCode, body)
	}
	query := func(service, body string) { send(service, body, "Content-Type", "application/x-www-form-urlencoded") }
	call := func(service, target, body string) {
		send(service, body, "Content-Type", "application/x-amz-json-1.1", "X-Amz-Target", target)
	}
	const tags = "&Tags.member.1.Key=plunge-stack&Tags.member.1.Value=" + stack
	policy := url.QueryEscape(`{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:*","Resource":"*"}]}`)
	query("sns", "Action=CreateTopic&Name=news"+tags)
	query("sns", "Action=CreateTopic&Name=theirs"+tags+"2")
	query("iam", "Action=CreateRole&RoleName=deploy&Path=/ci/&AssumeRolePolicyDocument={}"+tags)
	query("iam", "Action=CreateRole&RoleName=theirs&AssumeRolePolicyDocument={}")
	query("iam", "Action=CreateUser&UserName=robot"+tags)
	query("iam", "Action=CreatePolicy&PolicyName=read&Path=/ci/&PolicyDocument="+policy+tags)
	query("iam", "Action=CreateOpenIDConnectProvider&Url=https://id.example.com/a"+tags)
	call("sqs", "AmazonSQS.CreateQueue", `{"QueueName":"jobs","tags":{"plunge-stack":"shop/dev"}}`)
	call("logs", "Logs_20140328.CreateLogGroup", `{"logGroupName":"/app/web","tags":{"plunge-stack":"shop/dev"}}`)
	call("ssm", "AmazonSSM.PutParameter", `{"Name":"/app/key","Type":"String","Value":"v","Tags":[{"Key":"plunge-stack","Value":"shop/dev"}]}`)

	want := map[string]string{
		"aws_sns_topic":                   "arn:aws:sns:eu-west-1:123456789012:news",
		"aws_sqs_queue":                   "https://sqs.eu-west-1.amazonaws.com/123456789012/jobs",
		"aws_cloudwatch_log_group":        "/app/web",
		"aws_ssm_parameter":               "/app/key",
		"aws_iam_role":                    "deploy",
		"aws_iam_user":                    "robot",
		"aws_iam_policy":                  "arn:aws:iam::123456789012:policy/ci/read",
		"aws_iam_openid_connect_provider": "arn:aws:iam::123456789012:oidc-provider/id.example.com/a",
	}
	var types []string
	for native := range want {
		types = append(types, native)
	}
	listing := list(t, keysAnd(config{"endpoints": string(listertest.JSON(t, []config{allAt(moto)}))}), types...)
	assert.Empty(t, listing.Gaps)
	assert.Equal(t, listers.Scope{Partition: "aws", Region: "eu-west-1", Account: "123456789012"}, listing.Scope)
	assert.Len(t, listing.Objects, len(want))
	for native, id := range want {
		var ids []string
		for _, object := range listing.Objects {
			ids = append(ids, listers.Type{Package: "aws", Native: native}.ReadingsOf(object, nil, listing.Scope).IDs...)
		}
		assert.Equal(t, []string{id}, ids, native)
	}

	other := list(t, keysAnd(config{"endpoints": allAt(moto), "assumeRole": config{"roleArn": "arn:aws:iam::999988887777:role/other"}}), types...)
	assert.Equal(t, listers.Listing{Scope: listers.Scope{Partition: "aws", Region: "eu-west-1", Account: "999988887777"}}, other)
}
