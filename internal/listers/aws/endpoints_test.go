package aws

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/listers/listertest"
)

// The proxy of [listertest.Main] notes each host of AWS that is asked for, and passes nothing on.
func TestAnEndpointServesOnlyItsOwnService(t *testing.T) {
	const sts, iam, tagging = "sts.eu-west-1.amazonaws.com:443", "iam.amazonaws.com:443", "tagging.eu-west-1.amazonaws.com:443"
	const privateSTS = "vpce-1a2b.sts.eu-west-1.vpce.amazonaws.com"
	variable := func(name string) func(*testing.T, string) config {
		return func(t *testing.T, url string) config {
			t.Setenv(name, url)
			return config{}
		}
	}
	for name, c := range map[string]struct {
		configure func(t *testing.T, url string) config
		// served are the actions that the endpoint gets, and inAWS the hosts that get the others.
		served, inAWS []string
	}{
		"a variable":        {variable("AWS_ENDPOINT_URL_S3"), nil, []string{iam, sts, tagging}},
		"an older variable": {variable("AWS_S3_ENDPOINT"), nil, []string{iam, sts, tagging}},
		"the provider's": {func(_ *testing.T, url string) config {
			return config{"endpoints": []config{{"s3": url, "dynamodb": url}}}
		}, nil, []string{iam, sts, tagging}},
		"a profile's": {func(t *testing.T, url string) config {
			return config{"sharedConfigFiles": []string{write(t, "[default]\nservices=other\n[services other]\ns3 =\n  endpoint_url = "+url+"\n")}}
		}, nil, []string{iam, sts, tagging}},
		"with a role to assume": {func(_ *testing.T, url string) config {
			return config{"endpoints": config{"s3": url}, "assumeRoleWithWebIdentity": config{"roleArn": "arn:aws:iam::1:role/web", "webIdentityToken": "jwt"}}
		}, nil, []string{sts}},
		"one of the lister's own services": {variable("AWS_ENDPOINT_URL_RESOURCE_GROUPS_TAGGING_API"), []string{"GetResources"}, []string{iam, sts}},
		"a private endpoint for STS": {func(*testing.T, string) config {
			return config{"endpoints": config{"sts": privateSTS}}
		}, nil, []string{iam, tagging, privateSTS + ":443"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t)
			settings := keysAnd(c.configure(t, f.URL))
			settings["maxRetries"] = "1"
			list(t, settings, "aws_iam_role")
			assert.ElementsMatch(t, c.served, slices.Collect(maps.Keys(f.took())))
			assert.ElementsMatch(t, c.inAWS, listertest.Elsewhere.Take())
		})
	}
}

func TestAnEmulatorsCredentialsAreNotSentToAWS(t *testing.T) {
	f := newFake(t)
	gaps := []listers.Gap{
		{Types: []string{"aws_iam_role"}, Why: noEndpoint("iam").Error()},
		{Why: noEndpoint("resourcegroupstaggingapi").Error()},
	}
	listing := list(t, keysAnd(config{"endpoints": config{"sts": f.URL, "s3": f.URL}}), "aws_iam_role")
	assert.Equal(t, gaps, listing.Gaps)
	assert.Equal(t, "account-of-static", listing.Scope.Account)
	assert.Len(t, f.took(), 1, "only STS is called")

	listing = list(t, keysAnd(config{"endpoints": config{"s3": f.URL}, "skipCredentialsValidation": "true", "skipRequestingAccountId": true}), "aws_iam_role")
	assert.Equal(t, gaps, listing.Gaps)
	assert.Empty(t, f.took())
}
