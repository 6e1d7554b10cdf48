package aws

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"regexp"
	"strings"
	"sync"
	"testing"

	tagging "github.com/aws/aws-sdk-go-v2/service/resourcegroupstaggingapi"
	"github.com/aws/aws-sdk-go-v2/service/resourcegroupstaggingapi/types"
	"github.com/stretchr/testify/assert"

	"github.com/plunge-iac/plunge/internal/listers/listertest"
)

// call is a request as the fake saw it.
type call struct {
	action, key, region string
	form                url.Values
	search              tagging.GetResourcesInput
}

// fake is STS, IAM and the tagging API. Its tagged objects and its roles take two pages, and an assumed role's key is the role's name.
type fake struct {
	*httptest.Server
	t     *testing.T
	calls listertest.Log[call]
	// denied has actions; throttled has those to throttle once.
	denied    map[string]bool
	throttled sync.Map
}

func newFake(t *testing.T, denied ...string) *fake {
	listertest.StayHome(t)
	f := &fake{t: t, denied: map[string]bool{}}
	for _, action := range denied {
		f.denied[action] = true
	}
	f.Server = httptest.NewServer(f)
	t.Cleanup(f.Close)
	return f
}

// took returns the calls since it was last called, by action.
func (f *fake) took() map[string][]call {
	byAction := map[string][]call{}
	for _, c := range f.calls.Take() {
		byAction[c.action] = append(byAction[c.action], c)
	}
	return byAction
}

var signer = regexp.MustCompile(`Credential=([^/]+)/\d+/([^/]+)/`)

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var c call
	if signed := signer.FindStringSubmatch(r.Header.Get("Authorization")); signed != nil {
		c.key, c.region = signed[1], signed[2]
	}
	if r.Header.Get("X-Amz-Target") == "ResourceGroupsTaggingAPI_20170126.GetResources" {
		c.action = "GetResources"
		body := json.NewDecoder(r.Body)
		body.DisallowUnknownFields()
		assert.NoError(f.t, body.Decode(&c.search))
	} else {
		// Once one request is denied, the lister cancels those that are under way.
		err := r.ParseForm()
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return
		}
		assert.NoError(f.t, err)
		c.action, c.form = r.Form.Get("Action"), r.Form
	}
	f.calls.Add(c)
	_, throttle := f.throttled.LoadAndDelete(c.action)
	switch {
	case c.action == "GetResources" && (throttle || f.denied[c.action]):
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"__type":%q,"Message":"no"}`, map[bool]string{true: "ThrottledException", false: "AccessDeniedException"}[throttle])
	case throttle:
		refuse(w, http.StatusBadRequest, "Throttling")
	case f.denied[c.action]:
		refuse(w, http.StatusForbidden, "AccessDenied")
	case c.action == "GetResources":
		assert.NoError(f.t, json.NewEncoder(w).Encode(resources(c)))
	case c.form.Get("RoleName") == "gone":
		refuse(w, http.StatusNotFound, "NoSuchEntity")
	default:
		fmt.Fprintf(w, "<%[1]sResponse><%[1]sResult>%[2]s</%[1]sResult></%[1]sResponse>", c.action, result(c))
	}
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<ErrorResponse><Error><Code>%s</Code><Message>no</Message></Error></ErrorResponse>", code)
}

// resources has an empty first page, as the service may.
func resources(c call) tagging.GetResourcesOutput {
	if c.search.PaginationToken == nil {
		return tagging.GetResourcesOutput{PaginationToken: new("more")}
	}
	arn := "arn:aws:sns:" + c.region + ":1:news"
	if len(c.search.ResourceTypeFilters) > 0 {
		arn = "arn:aws:route53:::hostedzone/Z1"
	}
	return tagging.GetResourcesOutput{PaginationToken: new(""), ResourceTagMappingList: []types.ResourceTagMapping{
		{ResourceARN: &arn, Tags: []types.Tag{{Key: new("plunge-stack"), Value: new(stack)}}},
	}}
}

// iamLists has, for each of IAM's lists, its element and its kind of ARN.
var iamLists = map[string][2]string{
	"GetAccountAuthorizationDetails": {"RoleDetailList", "role"},
	"ListRoles":                      {"Roles", "role"},
	"ListUsers":                      {"Users", "user"},
	"ListPolicies":                   {"Policies", "policy"},
	"ListInstanceProfiles":           {"InstanceProfiles", "instance-profile"},
	"ListServerCertificates":         {"ServerCertificateMetadataList", "server-certificate"},
	"ListOpenIDConnectProviders":     {"OpenIDConnectProviderList", "oidc-provider"},
	"ListSAMLProviders":              {"SAMLProviderList", "saml-provider"},
}

func result(c call) string {
	const tags = "<Tags><member><Key>plunge-stack</Key><Value>" + stack + "</Value></member></Tags>"
	switch {
	case c.action == "GetCallerIdentity":
		return "<Account>account-of-" + c.key + "</Account>"
	case strings.HasPrefix(c.action, "AssumeRole"):
		return "<Credentials><AccessKeyId>" + path.Base(c.form.Get("RoleArn")) + "</AccessKeyId><SecretAccessKey>role-secret</SecretAccessKey>" +
			"<SessionToken>role-token</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials>"
	case strings.HasSuffix(c.action, "Tags"):
		return tags
	}
	element, kind := iamLists[c.action][0], iamLists[c.action][1]
	page := func(name, tags string) string {
		return fmt.Sprintf("<%[1]s><member><Arn>arn:aws:iam::1:%s/%s</Arn>%s</member></%[1]s>", element, kind, name, tags)
	}
	switch {
	case c.form.Get("Marker") == "" && kind == "role":
		return page("gone", "") + "<IsTruncated>true</IsTruncated><Marker>more</Marker>"
	case c.action == "GetAccountAuthorizationDetails":
		return page("ours", tags)
	}
	return page("ours", "")
}
