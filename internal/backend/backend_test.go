package backend

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/resource/stack"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/limits"
	"github.com/plunge-iac/plunge/internal/mask"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/stores"
)

// tooDeep is valid JSON that is nested past the limit.
var tooDeep = strings.Repeat("[", limits.Nesting+1) + strings.Repeat("]", limits.Nesting+1)

func TestEachErrorGetsTheStatusThatTheCLIExpects(t *testing.T) {
	for name, c := range map[string]struct {
		err    error
		status int
	}{
		"one with a status of its own":            {statusError{http.StatusBadRequest, "no"}, 400},
		"a refusal":                               {refusal.New(refusal.RecordConflict, "another run is changing it"), 422},
		"a limit":                                 {limits.ErrExceeded, 413},
		"a missing stack":                         {stacks.ErrNotFound, 404},
		"a stack that exists":                     {stacks.ErrExists, 409},
		"a stack that has resources":              {stacks.ErrHasResources, 400},
		"an outage, which must not be retried":    {errOutage, 424},
		"a store's conflict, which is not a lock": {stores.ErrConflict, 424},
		"a missing file, as opposed to a stack":   {stores.ErrNotFound, 424},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.status, asStatus(c.err).status)
			require.Equal(t, c.status, asStatus(fmt.Errorf("wrapped: %w", c.err)).status)
		})
	}
}

func TestABodyIsDecodedOnlyIfItIsWholeAndWithinTheLimits(t *testing.T) {
	compressed := func(text string) string {
		var body bytes.Buffer
		writer := gzip.NewWriter(&body)
		_, err := writer.Write([]byte(text))
		require.NoError(t, err)
		require.NoError(t, writer.Close())
		return body.String()
	}
	const valid = `{"team":"shop"}`
	whole := compressed(valid)
	for name, c := range map[string]struct {
		body, encoding string
		status         int
	}{
		"plain":                    {valid, "", 200},
		"compressed":               {whole, "gzip", 200},
		"empty":                    {"", "", 400},
		"cut short":                {valid[:9], "", 400},
		"compressed and cut short": {whole[:len(whole)-4], "gzip", 400},
		"only said to be gzip":     {valid, "gzip", 400},
		"of another type":          {`[1]`, "", 400},
		"too deep":                 {tooDeep, "", 413},
		"compressed and too deep":  {compressed(tooDeep), "gzip", 413},
	} {
		t.Run(name, func(t *testing.T) {
			request := httptest.NewRequest("POST", "/", strings.NewReader(c.body))
			request.Header.Set("Content-Encoding", c.encoding)
			tags, err := decode[stacks.Tags](request)
			if c.status == http.StatusOK {
				require.NoError(t, err)
				require.Equal(t, stacks.Tags{"team": "shop"}, tags)
				return
			}
			require.Error(t, err)
			require.Equal(t, c.status, asStatus(err).status)
		})
	}
}

func TestTheCLILearnsItsUserAndTheOneOrganization(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.cli()
		require.JSONEq(t, `{"githubLogin":"ada","name":"ada"}`, string(c.ok("GET", "/api/user", nil)))
		require.Equal(t, "organization", ask[apitype.GetDefaultOrganizationResponse](c, "GET", "/api/user/organizations/default", nil).GitHubLogin)
	})
}

func TestTheCLIIsToldOfBeginUpdateStackOutputsAndTheNewestSchema(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		parsed, err := ask[apitype.CapabilitiesResponse](w.cli(), "GET", "/api/capabilities", nil).Parse()
		require.NoError(t, err)
		require.Equal(t, apitype.Capabilities{BeginUpdate: true, StackOutputs: true, DeploymentSchemaVersion: stack.DeploymentSchemaVersionLatest}, parsed)
	})
}

func TestAFeatureOfPulumiCloudIsNotFound(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		require.Contains(t, w.cli().fails(404, "GET", devPath+"/hooks", nil), devPath+"/hooks is a feature of Pulumi Cloud")
	})
}

func TestWhatAStoreCannotDoIsRefusedByName(t *testing.T) {
	for request, name := range map[string]refusal.Name{
		"GET /export/3":       refusal.UnsupportedOnRecords,
		"GET /updates":        refusal.UnsupportedOnRecords,
		"POST /encrypt":       refusal.UnsupportedOnRecords,
		"POST /decrypt":       refusal.UnsupportedOnRecords,
		"POST /batch-encrypt": refusal.UnsupportedOnRecords,
		"POST /batch-decrypt": refusal.UnsupportedOnRecords,
		"POST /update":        refusal.UnsupportedCLI,
		"POST /preview":       refusal.UnsupportedCLI,
		"POST /refresh":       refusal.UnsupportedCLI,
		"POST /destroy":       refusal.UnsupportedCLI,
		// This one offers no journal.
		"POST /begin-update": refusal.UnsupportedCLI,
	} {
		t.Run(request, func(t *testing.T) {
			inWorld(t, func(_ *testing.T, w *world) {
				method, path, _ := strings.Cut(request, " ")
				w.cli().refused(name, method, devPath+path, "{}")
			})
		})
	}
}

func TestAnErrorThatGoesToTheCLIIsMasked(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.cli()
		c.session.Report.Secrets.IncludeProperties(&structpb.Struct{Fields: map[string]*structpb.Value{
			"password": props.Secret(structpb.NewStringValue(errOutage.Error())),
		}})
		w.isDown.Store(true)
		message := c.fails(http.StatusFailedDependency, "PATCH", devPath+"/tags", map[string]string{"a": "b"})
		require.Contains(t, message, mask.Placeholder)
		require.NotContains(t, message, errOutage.Error())
	})
}
