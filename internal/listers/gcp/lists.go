package gcp

import (
	"context"
	"strings"

	"google.golang.org/api/cloudasset/v1"
	"google.golang.org/api/pubsub/v1"
	"google.golang.org/api/storage/v1"

	"github.com/plunge-iac/plunge/markers"
)

// inventory adds the stack's objects that Cloud Asset Inventory knows of in the project.
func (l lister) inventory(ctx context.Context) error {
	service, err := open(ctx, l.connection, "cloudAsset", cloudasset.NewService)
	if err != nil {
		return err
	}
	search := service.V1.SearchAllResources("projects/" + l.project).Context(ctx).
		Query("labels." + markers.StackKey + ":" + l.stack).ReadMask("name,project,labels").PageSize(500)
	return eachPage(ctx, "cloudasset.assets.searchAllResources", search, func(page *cloudasset.SearchAllResourcesResponse) string {
		for _, asset := range page.Results {
			// Some services name the project by its number. Its ID is put in instead, since the provider would take the
			// number for another project when it reads the object.
			l.found.AddObject(strings.Replace(asset.Name, ".com/"+asset.Project+"/", ".com/projects/"+l.project+"/", 1), asset.Labels)
		}
		return page.NextPageToken
	})
}

// buckets adds the stack's buckets, named as the inventory names them so that one found by both is listed once. Like
// topics and subscriptions, it fetches all that the project has, and AddObject keeps those with the stack's label.
func (l lister) buckets(ctx context.Context) error {
	service, err := open(ctx, l.connection, "storage", storage.NewService)
	if err != nil {
		return err
	}
	list := service.Buckets.List(l.project).Context(ctx).Fields("items(name,labels)", "nextPageToken")
	return eachPage(ctx, "storage.buckets.list", list, func(page *storage.Buckets) string {
		for _, bucket := range page.Items {
			l.found.AddObject("//storage.googleapis.com/"+bucket.Name, bucket.Labels)
		}
		return page.NextPageToken
	})
}

func (l lister) topics(ctx context.Context) error {
	service, err := open(ctx, l.connection, "pubsub", pubsub.NewService)
	if err != nil {
		return err
	}
	list := service.Projects.Topics.List("projects/" + l.project).Context(ctx).PageSize(1000)
	return eachPage(ctx, "pubsub.topics.list", list, func(page *pubsub.ListTopicsResponse) string {
		for _, topic := range page.Topics {
			l.found.AddObject("//pubsub.googleapis.com/"+topic.Name, topic.Labels)
		}
		return page.NextPageToken
	})
}

func (l lister) subscriptions(ctx context.Context) error {
	service, err := open(ctx, l.connection, "pubsub", pubsub.NewService)
	if err != nil {
		return err
	}
	list := service.Projects.Subscriptions.List("projects/" + l.project).Context(ctx).PageSize(1000)
	return eachPage(ctx, "pubsub.subscriptions.list", list, func(page *pubsub.ListSubscriptionsResponse) string {
		for _, subscription := range page.Subscriptions {
			l.found.AddObject("//pubsub.googleapis.com/"+subscription.Name, subscription.Labels)
		}
		return page.NextPageToken
	})
}
