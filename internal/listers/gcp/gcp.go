// Package gcp finds a stack's objects on Google Cloud by the plunge-stack label that plunge put on them. It signs in as
// the stack's gcp provider would, and searches Cloud Asset Inventory. Since the inventory lags behind, it can also ask
// Cloud Storage and Pub/Sub directly for their buckets, topics and subscriptions.
//
// It only reads. It must not know of the stack's state, or of what is done with the objects that it finds.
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

// List is the [listers.List] for the gcp provider. It looks in the provider's project and in the request's other projects.
// It returns no error: whatever it could not list is reported, with the reason, as a [listers.Gap] in the listing.
func List(ctx context.Context, request listers.Request) listers.Listing {
	return survey.Run(ctx, request, func(ctx context.Context, found *survey.Survey, settings settings) error {
		scope := settings.scope()
		found.SetScope(scope)
		// request.Stack goes unquoted into the inventory's query. A valid label value has no character that the query
		// language would take for syntax.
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

// list searches the inventory for objects of every type. For buckets, topics and subscriptions, if their Terraform type
// is among types, it also calls the service's own list API, which has the new objects that the inventory still lacks.
// Either source is enough, so a type is reported as a gap only if neither could list it.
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

// eachPage fetches every page of a list and passes it to visit, which returns the token of the next page, or "" after the
// last. permission is the IAM permission that the call needs, and is only used to describe a failure.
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

// retry repeats a call after a temporary failure, which Google's generated clients do not do by themselves.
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

// isTemporary reports whether Google Cloud answered with a rate limit or a server error.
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

// describeFailure rewords a call's error for the user. permission is the IAM permission that the call needs. The result is
// a [survey.Denied] only if a permission is missing, which a 403 does not always mean: a disabled API or a rate limit can
// answer with one too.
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
