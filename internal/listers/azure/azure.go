// Package azure asks Azure Resource Manager for the resources and resource groups that carry a stack's marker, which is
// the tag by which plunge names an object's stack. It signs in as the azure or azure-native provider would.
//
// It only reads, and must not know of the stack's state or of what is done with the objects that it finds.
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

// List is the [listers.List] of azure and azure-native. It searches the provider's subscription only. A failure is
// returned in the listing as a [listers.Gap], which says what could not be listed and why. An object that the caller may
// not read causes no gap, because Azure silently leaves it out.
func List(ctx context.Context, request listers.Request) listers.Listing {
	return survey.Run(ctx, request, func(ctx context.Context, found *survey.Survey, settings settings) error {
		// Report the configured subscription even if signing in fails. If none is configured, the Azure CLI may supply it.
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
		// A failure to list the resource groups is a gap for that one type, which is named as in [listers.Type.Native].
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

// listGroups adds the marked resource groups themselves. Unlike a filtered list of resources, this one includes the tags.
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
		// A marked object is in no known resource group, so only a full list of the subscription gives its tags.
		return l.listSubscription(ctx, nil, l.addObjects)
	}
	var lists errgroup.Group
	lists.SetLimit(groupsAtOnce)
	for group := range groups {
		lists.Go(func() error { return l.listGroup(ctx, group) })
	}
	return lists.Wait()
}

// groupOf returns the name of the resource group in an ID, in lower case because Azure's spelling of it varies. It
// returns "" if the object is in no resource group, or if the ID is missing or cannot be parsed.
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
		return nil // The group has been deleted, so there is nothing in it to miss.
	}
	return describeFailure(err, "Microsoft.Resources/subscriptions/resourceGroups/resources/read")
}

func (l lister) addObjects(resources []*armresources.GenericResourceExpanded) {
	for _, resource := range resources {
		l.addObject(resource.ID, resource.Tags)
	}
}

// addObject passes an object to the survey, which keeps it only if its tags have this stack's marker.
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

// describeFailure shortens an error response from Azure to the reason that the user is given in a [listers.Gap]. action
// is the permission that the request needs. Any other error, or nil, is returned as it is.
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
