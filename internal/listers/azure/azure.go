// Package azure lists a stack's marked objects on Azure, with Resource Manager's lists. It signs in as the provider
// would. It only reads, and must not know of records or of what is done with a listing.
package azure

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/resources/armresources/v3"
	"golang.org/x/sync/errgroup"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/listers/survey"
	"github.com/plunge-iac/plunge/markers"
)

const groupsAtOnce = 8

// List is the [listers.List] of azure and azure-native.
func List(ctx context.Context, request listers.Request) listers.Listing {
	return survey.Run(ctx, request, func(ctx context.Context, found *survey.Survey, settings settings) error {
		found.SetScope(listers.Scope{Account: settings.subscription()})
		account, err := settings.signIn(ctx, request.Package, found)
		if err != nil {
			return err
		}
		found.SetScope(listers.Scope{Account: account.subscription})
		clients, err := armresources.NewClientFactory(account.subscription, account.credential, &arm.ClientOptions{
			ClientOptions: policy.ClientOptions{Cloud: account.cloud, Retry: policy.RetryOptions{MaxRetries: 4, MaxRetryDelay: 30 * time.Second}},
			// Otherwise the SDK answers a 409 by registering a resource provider, which changes the subscription.
			DisableRPRegistration: true,
		})
		if err != nil {
			return err
		}
		l := lister{clients: clients, found: found,
			filter: fmt.Sprintf("tagName eq '%s' and tagValue eq '%s'", markers.StackKey, strings.ReplaceAll(request.Stack, "'", "''"))}
		groupType := "azurerm_resource_group"
		if request.Package == "azure-native" {
			groupType = "azure-native:resources:ResourceGroup"
		}
		found.AddError(l.listGroups(ctx), groupType)
		return l.listResources(ctx)
	})
}

type lister struct {
	clients *armresources.ClientFactory
	filter  string
	found   *survey.Survey
}

func (l lister) listGroups(ctx context.Context) error {
	pages := l.clients.NewResourceGroupsClient().NewListPager(&armresources.ResourceGroupsClientListOptions{Filter: &l.filter})
	return describeFailure(survey.EachPage(ctx, pages.More, pages.NextPage, func(page armresources.ResourceGroupsClientListResponse) {
		for _, group := range page.Value {
			l.addObject(group.ID, group.Tags)
		}
	}), "Microsoft.Resources/subscriptions/resourceGroups/read")
}

// listResources lists in two steps, because Azure leaves the tags out of a list that is filtered by a tag. The filtered
// list shows which resource groups have marked objects, and those groups are then listed in full.
func (l lister) listResources(ctx context.Context) error {
	groups := map[string]bool{}
	err := l.listSubscription(ctx, &l.filter, func(resources []*armresources.GenericResourceExpanded) {
		for _, resource := range resources {
			groups[groupOf(resource.ID)] = true
		}
	})
	switch {
	case err != nil:
		return err
	case groups[""]:
		return l.listSubscription(ctx, nil, l.addObjects)
	}
	var lists errgroup.Group
	lists.SetLimit(groupsAtOnce)
	for group := range groups {
		lists.Go(func() error { return l.listGroup(ctx, group) })
	}
	return lists.Wait()
}

// groupOf returns "" for an object that is in no resource group.
func groupOf(id *string) string {
	if id == nil {
		return ""
	}
	parsed, err := arm.ParseResourceID(*id)
	if err != nil {
		return ""
	}
	return strings.ToLower(parsed.ResourceGroupName)
}

func (l lister) listSubscription(ctx context.Context, filter *string, visit func([]*armresources.GenericResourceExpanded)) error {
	pages := l.clients.NewClient().NewListPager(&armresources.ClientListOptions{Filter: filter})
	return describeFailure(survey.EachPage(ctx, pages.More, pages.NextPage, func(page armresources.ClientListResponse) { visit(page.Value) }),
		"Microsoft.Resources/subscriptions/resources/read")
}

func (l lister) listGroup(ctx context.Context, group string) error {
	pages := l.clients.NewClient().NewListByResourceGroupPager(group, nil)
	err := survey.EachPage(ctx, pages.More, pages.NextPage, func(page armresources.ClientListByResourceGroupResponse) { l.addObjects(page.Value) })
	if answer, ok := errors.AsType[*azcore.ResponseError](err); ok && answer.ErrorCode == "ResourceGroupNotFound" {
		return nil
	}
	return describeFailure(err, "Microsoft.Resources/subscriptions/resourceGroups/resources/read")
}

func (l lister) addObjects(resources []*armresources.GenericResourceExpanded) {
	for _, resource := range resources {
		l.addObject(resource.ID, resource.Tags)
	}
}

func (l lister) addObject(id *string, given map[string]*string) {
	tags := map[string]string{}
	for name, value := range given {
		if value != nil {
			tags[strings.ToLower(name)] = *value // Azure ignores a name's case, and may change it.
		}
	}
	if id != nil {
		l.found.AddObject(*id, tags)
	}
}

// describeFailure turns the error of a list into the reason for a gap. action is the permission that the list needs.
func describeFailure(err error, action string) error {
	answer, answered := errors.AsType[*azcore.ResponseError](err)
	switch {
	case !answered:
		return err
	case answer.ErrorCode == "AuthorizationFailed":
		return &survey.Denied{Permission: action, Why: "Azure denied " + action}
	}
	return fmt.Errorf("a list by Azure Resource Manager failed: %s %s", http.StatusText(answer.StatusCode), answer.ErrorCode)
}
