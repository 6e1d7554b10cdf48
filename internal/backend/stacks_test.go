package backend

import (
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

func TestAStackWithResourcesIsRemovedOnlyByForce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.cli()
		for _, query := range []string{"", "?force=false"} {
			// The CLI compares the message with these words.
			require.Equal(t, "Bad Request: Stack still contains resources.", c.fails(400, "DELETE", devPath+query, nil))
			require.Equal(t, []string{"old"}, w.stored())
		}
		c.ok("DELETE", devPath+"?force=true", nil)
		w.cli().fails(404, "GET", devPath, nil)

		failed := Change{Stack: dev, Operation: "stack rm", Result: Failed}
		require.Equal(t, []Change{failed, failed, {Stack: dev, Operation: "stack rm", Result: Succeeded}}, c.changes)
	})
}

func TestARequestThatIsNotUnderstoodWritesNothing(t *testing.T) {
	deployment := func(version int, body string) *apitype.UntypedDeployment {
		return &apitype.UntypedDeployment{Version: version, Deployment: []byte(body)}
	}
	for name, c := range map[string]struct {
		method, path string
		body         any
		status       int
		message      string
	}{
		"rm in another organization":    {"DELETE", "/api/stacks/acme/shop/dev?force=true", nil, 400, `not "acme"`},
		"rm of an invalid name":         {"DELETE", shopPath + "/dev%20old?force=true", nil, 424, "cannot name"},
		"init in another organization":  {"POST", "/api/stacks/acme/shop", apitype.CreateStackRequest{StackName: "prod"}, 400, `not "acme"`},
		"init of an invalid name":       {"POST", shopPath, apitype.CreateStackRequest{StackName: "dev/eu"}, 424, "cannot name"},
		"init with teams":               {"POST", shopPath, apitype.CreateStackRequest{StackName: "prod", Teams: []string{"ops"}}, 400, "Pulumi Cloud"},
		"init with remote config":       {"POST", shopPath, apitype.CreateStackRequest{StackName: "prod", Config: &apitype.StackConfig{}}, 400, "Pulumi Cloud"},
		"init with an environment":      {"POST", shopPath, apitype.CreateStackRequest{StackName: "prod", CreateManagedEnvironment: true}, 400, "Pulumi Cloud"},
		"init with a newer state":       {"POST", shopPath, apitype.CreateStackRequest{StackName: "prod", State: deployment(99, `{}`)}, 424, "version 99"},
		"init cut short":                {"POST", shopPath, `{"stackName":"prod"`, 400, "read the request"},
		"import cut short":              {"POST", devPath + "/import", `{"version":3,"deployment":{`, 400, "read the request"},
		"import of a newer state":       {"POST", devPath + "/import", deployment(99, `{}`), 424, "version 99"},
		"import of a nameless resource": {"POST", devPath + "/import", deployment(3, `{"resources":[{}]}`), 424, "no valid URN"},
		"tags cut short":                {"PATCH", devPath + "/tags", `{"team":`, 400, "read the request"},
		"rename cut short":              {"POST", devPath + "/rename", `{"newName":"prod"`, 400, "read the request"},
		"begin-update cut short":        {"POST", devPath + "/begin-update", `{`, 400, "read the request"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				process, before := w.cli(), w.store.Writes()
				require.Contains(t, process.fails(c.status, c.method, c.path, c.body), c.message)
				require.Equal(t, before, w.store.Writes())
				require.Empty(t, process.changes)
			})
		})
	}
}

func TestANewStackKeepsTheSecretsProviderThatTheCLIChose(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		const chosen = `{"salt":"v1:chosen"}`
		initial, err := (&records.Snapshot{Secrets: &apitype.SecretsProvidersV1{Type: "passphrase", State: []byte(chosen)}}).Deployment()
		require.NoError(t, err)
		c := w.cli()
		c.ok("POST", shopPath, apitype.CreateStackRequest{StackName: "prod", State: &initial})
		require.JSONEq(t, chosen, string(w.export(shopPath+"/prod").Secrets.State))
		require.Equal(t, []Change{{Stack: records.Stack{Project: "shop", Name: "prod"}, Operation: "stack init", Result: Succeeded}}, c.changes)
	})
}

func TestAStackIsNotCreatedTwice(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		// The CLI looks for these words.
		require.Contains(t, w.cli().fails(409, "POST", shopPath, apitype.CreateStackRequest{StackName: "dev"}), "already exists")
		require.Equal(t, []string{"old"}, w.stored())
	})
}

func TestAnImportIsStoredBeforeItsReplyAndItsPollSucceeds(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.cli()
		id := ask[apitype.ImportStackResponse](c, "POST", devPath+"/import", w.deployment(state("new"))).UpdateID
		require.Equal(t, []string{"new"}, w.stored())
		require.Equal(t, apitype.StatusSucceeded, ask[apitype.UpdateResults](c, "GET", devPath+"/update/"+id, nil).Status)
		require.Equal(t, []Change{{Stack: dev, Operation: "stack import", Result: Succeeded}}, c.changes)
	})
}

func TestACommandThatCannotWriteFailsAndIsReportedAsFailed(t *testing.T) {
	for operation, send := range map[string]func(*world, *cli) string{
		"stack import": func(w *world, c *cli) string { return c.fails(424, "POST", devPath+"/import", w.deployment()) },
		"stack tag":    func(_ *world, c *cli) string { return c.fails(424, "PATCH", devPath+"/tags", `{"team":"shop"}`) },
		"stack rename": func(_ *world, c *cli) string { return c.fails(424, "POST", devPath+"/rename", `{"newName":"prod"}`) },
	} {
		t.Run(operation, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				c := w.cli()
				w.isDown.Store(true)
				require.Contains(t, send(w, c), errOutage.Error())
				require.Equal(t, []Change{{Stack: dev, Operation: operation, Result: Failed}}, c.changes)
			})
		})
	}
}

func TestARenameKeepsThePartOfTheNameThatIsLeftOut(t *testing.T) {
	for want, request := range map[string]apitype.StackRenameRequest{
		"shop/prod": {NewName: "prod"},
		"mall/dev":  {NewProject: "mall"},
		"mall/prod": {NewProject: "mall", NewName: "prod"},
	} {
		t.Run(want, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				w.cli().ok("POST", devPath+"/rename", request)
				require.Equal(t, []string{want}, w.listed(""))
				require.Len(t, w.export("/api/stacks/organization/"+want).Resources, 1)
			})
		})
	}
}

func TestAStackIsDescribedWithTheTagsThatWereSetLast(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.cli().ok("PATCH", devPath+"/tags", stacks.Tags{"team": "shop", "tier": "1"})
		w.cli().ok("PATCH", devPath+"/tags", stacks.Tags{"team": "ops"})
		want := apitype.Stack{OrgName: "organization", ProjectName: "shop", StackName: "dev", Tags: stacks.Tags{"team": "ops"}}
		require.Equal(t, want, ask[apitype.Stack](w.cli(), "GET", devPath, nil))
	})
}

func TestAMissingStackIsNotTakenForAnEmptyOne(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.cli().fails(404, "GET", shopPath+"/prod", nil)
		w.cli().fails(404, "GET", shopPath+"/prod/export", nil)
		w.cli().fails(404, "POST", shopPath+"/prod/begin-update", updateRequest())
	})
}

func TestAnExportOfAnEarlierTimeDoesNotDependOnThePresent(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		c := w.cliWith(protocol.Settings{At: protocol.Point{Time: time.Now().Add(-time.Hour)}})
		c.ok("GET", shopPath+"/removed", nil)
		// This store keeps no versions, and the present state must not be given instead.
		c.refused(refusal.NoEarlierState, "GET", devPath+"/export", nil)
	})
}

func TestStacksAreListedByOrganizationProjectAndTag(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.cli()
		c.ok("POST", shopPath, apitype.CreateStackRequest{StackName: "prod"})
		c.ok("POST", "/api/stacks/organization/mall", apitype.CreateStackRequest{StackName: "dev"})
		c.ok("PATCH", devPath+"/tags", stacks.Tags{"team": "web", "tier": "1"})
		c.ok("PATCH", shopPath+"/prod/tags", stacks.Tags{"team": "ops"})
		for query, want := range map[string][]string{
			"":                          {"mall/dev", "shop/dev", "shop/prod"},
			"organization=organization": {"mall/dev", "shop/dev", "shop/prod"},
			"organization=acme":         nil,
			"project=mall":              {"mall/dev"},
			"tagName=team":              {"shop/dev", "shop/prod"},
			"tagValue=1":                {"shop/dev"},
			"tagName=team&tagValue=ops": {"shop/prod"},
			"tagName=team&tagValue=1":   nil,
			"tagName=team&tagValue=":    nil,
			"project=mall&tagName=team": nil,
		} {
			require.ElementsMatch(t, want, w.listed(query), query)
		}
	})
}

func TestAListedStackHasItsOwnCountOfResources(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.cli().ok("POST", shopPath, apitype.CreateStackRequest{StackName: "prod"})
		counts := map[string]int{}
		for _, listed := range ask[apitype.ListStacksResponse](w.cli(), "GET", "/api/user/stacks", nil).Stacks {
			counts[listed.OrgName+"/"+listed.StackName] = *listed.ResourceCount
		}
		require.Equal(t, map[string]int{"organization/dev": 1, "organization/prod": 0}, counts)
	})
}

func TestAProjectExistsIfItHasAStack(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		require.Equal(t, 200, w.cli().send("HEAD", shopPath, nil).Code)
		require.Equal(t, 404, w.cli().send("HEAD", "/api/stacks/organization/mall", nil).Code)
	})
}

func TestHistoryHasOnlyTheJobsLastUpdate(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.cli()
		for _, message := range []string{"first", "second"} {
			request := updateRequest()
			request.Program.Metadata.Message = message
			c.ok("POST", c.start(request)+"/complete", engineSucceeded)
		}
		for _, query := range []string{"", "?pageSize=1&page=1"} {
			updates := ask[apitype.GetHistoryResponse](c, "GET", devPath+"/updates"+query, nil).Updates
			require.Len(t, updates, 1)
			require.Equal(t, "second", updates[0].Message)
		}
		require.Empty(t, ask[apitype.GetHistoryResponse](c, "GET", devPath+"/updates?pageSize=1&page=2", nil).Updates)
		w.cli().refused(refusal.UnsupportedOnRecords, "GET", devPath+"/updates", nil)
	})
}

func TestTheLastUpdatesConfigurationOutlivesItsJob(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		// The CLI takes a 404 to mean that there has been no update.
		w.cli().fails(404, "GET", devPath+"/updates/latest", nil)
		c, request := w.cli(), updateRequest()
		request.Program.Config = map[string]apitype.ConfigValue{"shop:size": {String: "large"}}
		c.ok("POST", c.start(request)+"/complete", engineSucceeded)
		require.Equal(t, request.Program.Config, ask[map[string]apitype.UpdateInfo](w.cli(), "GET", devPath+"/updates/latest", nil)["info"].Config)
	})
}
