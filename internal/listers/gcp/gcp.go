// Package gcp finds marked objects by Cloud Asset Inventory, and by a few services' own lists.
package gcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/googleapis/gax-go/v2"
	"google.golang.org/api/googleapi"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/listers/survey"
)

const attempts = 5

// List is the [listers.List] of gcp.
func List(ctx context.Context, request listers.Request) listers.Listing {
	return survey.Run(ctx, request, func(ctx context.Context, found *survey.Survey, settings settings) error {
		scope := settings.scope()
		found.Locate(scope)
		// Such a value has nothing that the inventory's query language would take for syntax.
		if !regexp.MustCompile(`^[a-z0-9][a-z0-9_-]*$`).MatchString(request.Stack) {
			return fmt.Errorf("%q cannot be a label's value", request.Stack)
		}
		projects := slices.Compact(slices.Sorted(slices.Values(append([]string{scope.Account}, request.Projects...))))
		if projects = slices.DeleteFunc(projects, func(project string) bool { return project == "" }); len(projects) == 0 {
			return errors.New("the provider has no project")
		}
		connection, err := settings.connect(ctx, found)
		if err != nil {
			return err
		}
		var lists sync.WaitGroup
		for _, project := range projects {
			lists.Go(func() { lister{connection, project, request.Stack, found}.list(ctx, request.Types) })
		}
		lists.Wait()
		return nil
	})
}

// lister lists one project.
type lister struct {
	connection
	project, stack string
	found          *survey.Survey
}

// list has a gap for a type only if neither the inventory nor its own service could list it.
func (l lister) list(ctx context.Context, types []string) {
	inventoryErr := l.inventory(ctx)
	missed := listers.GCPInventoryTypes()
	for native, ownList := range map[string]func(context.Context) error{
		"google_storage_bucket":      l.buckets,
		"google_pubsub_topic":        l.topics,
		"google_pubsub_subscription": l.subscriptions,
	} {
		if !slices.Contains(types, native) {
			continue
		}
		if err := ownList(ctx); err == nil {
			missed = slices.DeleteFunc(missed, func(other string) bool { return other == native })
		} else if inventoryErr != nil {
			l.found.Fail(err, native)
		}
	}
	l.found.Fail(inventoryErr, missed...)
}

// eachPage fetches pages until one gives no token for the next.
func eachPage(ctx context.Context, permission string, fetch func(token string) (next string, err error)) error {
	for token := ""; ; {
		var next string
		err := retry(ctx, func() (err error) {
			next, err = fetch(token)
			return err
		})
		if err != nil || next == "" {
			return explain(err, permission)
		}
		token = next
	}
}

// retry is needed because the generated clients try nothing again.
func retry(ctx context.Context, call func() error) error {
	backoff := gax.Backoff{Initial: 500 * time.Millisecond, Max: 8 * time.Second}
	for attempt := 1; ; attempt++ {
		if err := call(); !passing(err) || attempt == attempts {
			return err
		}
		if err := gax.Sleep(ctx, backoff.Pause()); err != nil {
			return err
		}
	}
}

// passing reports whether a failure may not happen again.
func passing(err error) bool {
	var answer *googleapi.Error
	return errors.As(err, &answer) && (answer.Code == http.StatusTooManyRequests || answer.Code >= 500 ||
		hasReason(answer, "rateLimitExceeded", "userRateLimitExceeded"))
}

func hasReason(answer *googleapi.Error, reasons ...string) bool {
	return slices.ContainsFunc(answer.Errors, func(item googleapi.ErrorItem) bool { return slices.Contains(reasons, item.Reason) }) ||
		slices.ContainsFunc(answer.Details, func(detail any) bool {
			fields, _ := detail.(map[string]any)
			reason, _ := fields["reason"].(string)
			return slices.Contains(reasons, reason)
		})
}

// explain words the failure of a call that needs that permission. An API that is switched off answers 403 too.
func explain(err error, permission string) error {
	var answer *googleapi.Error
	switch {
	case !errors.As(err, &answer):
		return err
	case hasReason(answer, "USER_PROJECT_DENIED"):
		permission = "serviceusage.services.use"
	case answer.Code != http.StatusForbidden || passing(err) || hasReason(answer, "SERVICE_DISABLED", "accessNotConfigured"):
		return fmt.Errorf("%s failed with %d: %s", permission, answer.Code, answer.Message)
	}
	return &survey.Denied{Permission: permission, Why: "Google Cloud denied " + permission + ": " + answer.Message}
}
