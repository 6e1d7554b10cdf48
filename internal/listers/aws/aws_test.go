package aws

import (
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/resourcegroupstaggingapi/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/listers/listertest"
)

func TestMain(m *testing.M) { listertest.Main(m) }

const (
	stack = "shop/dev"
	topic = "arn:aws:sns:eu-west-1:1:news"
)

type config = listertest.Config

func keysAnd(more config) config {
	all := config{"region": "eu-west-1", "accessKey": "static", "secretKey": "static-secret"}
	maps.Copy(all, more)
	return all
}

// allAt gives each service that the lister calls the same endpoint.
func allAt(url string) config {
	return config{"sts": url, "iam": url, "resourcegroupstaggingapi": url}
}

func (f *fake) config(more config) config {
	all := keysAnd(config{"endpoints": allAt(f.URL)})
	maps.Copy(all, more)
	return all
}

func list(t *testing.T, c config, types ...string) listers.Listing {
	return List(t.Context(), listers.Request{Package: "aws", Config: listertest.JSON(t, c), Stack: stack, Types: types})
}

func write(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestPagesThroughThrottling(t *testing.T) {
	f := newFake(t)
	f.throttled.Store("GetResources", true)
	f.throttled.Store("GetAccountAuthorizationDetails", true)
	listing := list(t, f.config(nil), "aws_iam_role")
	assert.Empty(t, listing.Gaps)
	assert.Equal(t, []string{"arn:aws:iam::1:role/ours", topic}, listertest.Refs(listing))
	calls := f.took()
	require.Len(t, calls["GetResources"], 3)
	assert.Equal(t, []types.TagFilter{{Key: new("plunge-stack"), Values: []string{stack}}}, calls["GetResources"][2].search.TagFilters)
	require.Len(t, calls["GetAccountAuthorizationDetails"], 3)
	assert.Equal(t, "Role", calls["GetAccountAuthorizationDetails"][2].form.Get("Filter.member.1"))
	assert.Empty(t, calls["ListRoleTags"])
}

func TestListsGlobalTypesOnlyWhenAsked(t *testing.T) {
	f := newFake(t)
	listing := list(t, f.config(config{"skipRequestingAccountId": "true"}), "aws_sns_topic")
	assert.Equal(t, listers.Scope{Partition: "aws", Region: "eu-west-1"}, listing.Scope)
	assert.Len(t, f.took(), 1, "only the tagging API")

	listing = List(t.Context(), listers.Request{Package: "aws-native", Config: listertest.JSON(t, f.config(nil)), Stack: stack,
		Types: []string{"AWS::Route53::HostedZone"}, Regions: []string{"us-west-2", "eu-west-1"}})
	assert.Equal(t, []string{"arn:aws:route53:::hostedzone/Z1", topic, "arn:aws:sns:us-west-2:1:news"}, listertest.Refs(listing))
	kinds := map[string][]string{}
	for _, c := range f.took()["GetResources"] {
		kinds[c.region] = c.search.ResourceTypeFilters
	}
	assert.Equal(t, map[string][]string{"eu-west-1": nil, "us-west-2": nil, "us-east-1": {"route53:hostedzone"}}, kinds)
}

func TestAsksForEachObjectsTagsWhereItMust(t *testing.T) {
	f := newFake(t, "GetAccountAuthorizationDetails")
	listing := list(t, f.config(nil), "aws_iam_role", "aws_iam_service_linked_role", "aws_iam_user", "aws_iam_policy", "aws_iam_instance_profile",
		"aws_iam_server_certificate", "aws_iam_openid_connect_provider", "aws_iam_saml_provider")
	assert.Empty(t, listing.Gaps)
	want := []string{topic}
	for kind := range iamKinds {
		want = append(want, "arn:aws:iam::1:"+kind[len("iam:"):]+"/ours")
	}
	assert.ElementsMatch(t, want, listertest.Refs(listing))
	calls := f.took()
	assert.Equal(t, "Local", calls["ListPolicies"][0].form.Get("Scope"))
	assert.Equal(t, "arn:aws:iam::1:policy/ours", calls["ListPolicyTags"][0].form.Get("PolicyArn"))
	assert.Equal(t, "ours", calls["ListUserTags"][0].form.Get("UserName"))
}

func TestNamesEachMissingPermissionOnce(t *testing.T) {
	f := newFake(t, "GetResources", "GetAccountAuthorizationDetails", "ListRoleTags", "ListUsers")
	listing := list(t, f.config(nil), "aws_iam_role", "aws_iam_user", "aws_route53_zone")
	assert.Equal(t, listers.Listing{
		Scope: listers.Scope{Partition: "aws", Region: "eu-west-1", Account: "account-of-static"},
		Gaps: []listers.Gap{
			{Types: []string{"aws_iam_role"}, Permission: "iam:ListRoleTags", Why: "AWS denied iam:ListRoleTags: no"},
			{Types: []string{"aws_iam_user"}, Permission: "iam:ListUsers", Why: "AWS denied iam:ListUsers: no"},
			{Permission: "tag:GetResources", Why: "AWS denied tag:GetResources: no"},
		},
	}, listing)
}

func TestAssumesRolesInTurn(t *testing.T) {
	f := newFake(t)
	listing := list(t, f.config(config{
		"stsRegion":                 "us-west-2",
		"assumeRoleWithWebIdentity": config{"roleArn": "arn:aws:iam::1:role/web", "webIdentityTokenFile": write(t, "jwt")},
		"assumeRoles": `[{"roleArn":"arn:aws:iam::2:role/hop"}, {"roleArn":"arn:aws:iam::3:role/last","sessionName":"ci","externalId":"x1",
			"sourceIdentity":"me","duration":"1h","tags":{"team":"a"},"transitiveTagKeys":["team"],"policyArns":["arn:p"],"policy":"{}"}]`,
	}))
	assert.Empty(t, listing.Gaps)
	assert.Equal(t, "account-of-last", listing.Scope.Account)
	calls := f.took()
	assert.Equal(t, "jwt", calls["AssumeRoleWithWebIdentity"][0].form.Get("WebIdentityToken"))
	require.Len(t, calls["AssumeRole"], 2)
	assert.Equal(t, "web", calls["AssumeRole"][0].key)
	assert.Equal(t, call{action: "AssumeRole", key: "hop", region: "us-west-2", form: url.Values{
		"Action": {"AssumeRole"}, "Version": {"2011-06-15"}, "RoleArn": {"arn:aws:iam::3:role/last"}, "RoleSessionName": {"ci"},
		"ExternalId": {"x1"}, "SourceIdentity": {"me"}, "DurationSeconds": {"3600"}, "Policy": {"{}"}, "PolicyArns.member.1.arn": {"arn:p"},
		"Tags.member.1.Key": {"team"}, "Tags.member.1.Value": {"a"}, "TransitiveTagKeys.member.1": {"team"},
	}}, calls["AssumeRole"][1])
	assert.Equal(t, "last", calls["GetResources"][0].key)
}

func TestListsNothingAsTheCallerOfARefusedRole(t *testing.T) {
	f := newFake(t, "AssumeRole")
	listing := list(t, f.config(config{"assumeRole": `{"roleArn":"arn:aws:iam::2:role/other","durationSeconds":1000}`}))
	assert.Equal(t, "sts:AssumeRole", listertest.OnlyGap(t, listing).Permission)
	calls := f.took()
	assert.Len(t, calls, 1)
	assert.Equal(t, "1000", calls["AssumeRole"][0].form.Get("DurationSeconds"))
}

func TestUsesTheProfileBeforeTheEnvironment(t *testing.T) {
	f := newFake(t)
	t.Setenv("AWS_ACCESS_KEY_ID", "ambient")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "ambient-secret")
	listing := list(t, config{
		"profile": "prod", "endpoints": allAt(f.URL),
		"sharedConfigFiles":     []string{write(t, "[profile prod]\nregion=cn-north-1\nsource_profile=base\nrole_arn=arn:aws-cn:iam::2:role/prod\n")},
		"sharedCredentialsFile": write(t, "[base]\naws_access_key_id=base\naws_secret_access_key=base-secret\n"),
	})
	assert.Equal(t, listers.Scope{Partition: "aws-cn", Region: "cn-north-1", Account: "account-of-prod"}, listing.Scope)
	assert.Equal(t, "base", f.took()["AssumeRole"][0].key)
}

func TestSaysNothingOfWhatACredentialHelperPrinted(t *testing.T) {
	f := newFake(t)
	listing := list(t, config{"region": "eu-west-1", "profile": "p", "endpoints": config{"sts": f.URL},
		"sharedConfigFiles": []string{write(t, "[profile p]\ncredential_process=echo hunter2\n")}})
	assert.Equal(t, "the profile's credential_process gave no credentials", listertest.OnlyGap(t, listing).Why)
}

func TestCustomEndpoints(t *testing.T) {
	const unused = "http://127.0.0.1:1"
	for name, configure := range map[string]func(t *testing.T, url string) config{
		"in the provider": func(t *testing.T, url string) config {
			t.Setenv("AWS_ENDPOINT_URL", unused)
			return config{"endpoints": []config{{"sts": url, "s3": unused}, {"resourcegroupstagging": url}}}
		},
		"one for all": func(t *testing.T, url string) config {
			t.Setenv("AWS_ENDPOINT_URL", url)
			t.Setenv("AWS_ENDPOINT_URL_S3", unused)
			return config{}
		},
		"one for each": func(t *testing.T, url string) config {
			t.Setenv("AWS_ENDPOINT_URL", unused)
			t.Setenv("AWS_ENDPOINT_URL_STS", url)
			t.Setenv("AWS_ENDPOINT_URL_RESOURCE_GROUPS_TAGGING_API", url)
			return config{}
		},
		"in a profile": func(t *testing.T, url string) config {
			services := "sts =\n  endpoint_url = " + url + "\nresource_groups_tagging_api =\n  endpoint_url = " + url + "\n"
			return config{"sharedConfigFiles": []string{write(t, "[default]\nservices=local\n[services local]\n"+services)}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			listing := list(t, keysAnd(configure(t, newFake(t).URL)))
			assert.Empty(t, listing.Gaps)
			assert.Equal(t, []string{topic}, listertest.Refs(listing))
		})
	}
}

func TestUsesTheProvidersProxy(t *testing.T) {
	f := newFake(t)
	onlyByProxy := config{"endpoints": allAt("http://emulator.test"), "maxRetries": "1"}
	assert.NotEmpty(t, list(t, keysAnd(onlyByProxy)).Gaps)
	assert.Equal(t, []string{"emulator.test", "emulator.test"}, listertest.Elsewhere.Take(), "the environment's proxy")

	onlyByProxy["httpProxy"] = f.URL
	assert.Equal(t, []string{topic}, listertest.Refs(list(t, keysAnd(onlyByProxy))))
}
