// Package gcp lists a stack's marked objects on Google Cloud, with Cloud Asset Inventory and a few services' own lists.
// It signs in as the provider would. It only reads, and must not know of records or of what is done with a listing.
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

	"github.com/cenkalti/backoff/v5"
	"google.golang.org/api/googleapi"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/listers/survey"
	"github.com/plunge-iac/plunge/internal/lists"
)

const attempts = 5

// List is the [listers.List] of gcp.
func List(ctx context.Context, request listers.Request) listers.Listing {
	return survey.Run(ctx, request, func(ctx context.Context, found *survey.Survey, settings settings) error {
		scope := settings.scope()
		found.SetScope(scope)
		// The value goes into a query. A valid label has no character that the query language would take for syntax.
		if !regexp.MustCompile(`^[a-z0-9][a-z0-9_-]*$`).MatchString(request.Stack) {
			return fmt.Errorf("%q cannot be a label's value", request.Stack)
		}
		projects := lists.Union([]string{scope.Account}, request.Projects)
		if projects = slices.DeleteFunc(projects, func(project string) bool { return project == "" }); len(projects) == 0 {
			return errors.New("the provider has no project")
		}
		connection, err := settings.connect(ctx, found)
		if err != nil {
			return err
		}
		var calls sync.WaitGroup
		for _, project := range projects {
			calls.Go(func() { lister{connection, project, request.Stack, found}.list(ctx, request.Types) })
		}
		calls.Wait()
		return nil
	})
}

// lister lists one project.
type lister struct {
	connection
	project, stack string
	found          *survey.Survey
}

// list asks the inventory, and also the own lists of the wanted types that have one. A type gets a gap only if neither
// could list it.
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
			l.found.AddError(err, native)
		}
	}
	l.found.AddError(inventoryErr, missed...)
}

// listCall is a request of one of Google's generated clients, which have no pager that can try a page again.
type listCall[Call, Page any] interface {
	PageToken(token string) Call
	Do(...googleapi.CallOption) (Page, error)
}

// eachPage fetches the pages of a list that needs the permission. visit returns its page's token for the next one.
func eachPage[Page any, Call listCall[Call, Page]](ctx context.Context, permission string, call Call, visit func(Page) (next string)) error {
	for token := ""; ; {
		page, err := retry(ctx, call.PageToken(token).Do)
		if err != nil {
			return describeFailure(err, permission)
		}
		if token = visit(page); token == "" {
			return nil
		}
	}
}

// retry makes a call again after a failure that may pass, which Google's generated clients do not do by themselves.
func retry[Answer any](ctx context.Context, do func(...googleapi.CallOption) (Answer, error)) (Answer, error) {
	// The first pause is up to half a second, and each next one may be twice as long.
	pauses := &backoff.ExponentialBackOff{InitialInterval: 250 * time.Millisecond, RandomizationFactor: 1, Multiplier: 2, MaxInterval: 4 * time.Second}
	return backoff.Retry(ctx, func() (Answer, error) {
		answer, err := do()
		if err != nil && !isTemporary(err) {
			err = backoff.Permanent(err)
		}
		return answer, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(attempts))
}

// isTemporary reports whether a failure may not happen again.
func isTemporary(err error) bool {
	answer, answered := errors.AsType[*googleapi.Error](err)
	return answered && (answer.Code == http.StatusTooManyRequests || answer.Code >= 500 ||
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

// describeFailure turns the error of a call that needs the permission into the reason for a gap. A 403 does not always
// mean that the permission is missing: an API that is switched off answers so too.
func describeFailure(err error, permission string) error {
	answer, answered := errors.AsType[*googleapi.Error](err)
	switch {
	case !answered:
		return err
	case hasReason(answer, "USER_PROJECT_DENIED"):
		permission = "serviceusage.services.use"
	case answer.Code != http.StatusForbidden || isTemporary(err) || hasReason(answer, "SERVICE_DISABLED", "accessNotConfigured"):
		return fmt.Errorf("%s failed with %d: %s", permission, answer.Code, answer.Message)
	}
	return &survey.Denied{Permission: permission, Why: "Google Cloud denied " + permission + ": " + answer.Message}
}
