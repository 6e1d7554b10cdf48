package gcs

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"

	"google.golang.org/api/googleapi"
	jsonapi "google.golang.org/api/storage/v1"

	"github.com/plunge-iac/plunge/internal/remote"
)

// The names, in ForceSendFields, of the conditions for which zero days differs from no condition.
const (
	sinceCustomTime     = "DaysSinceCustomTime"
	sinceNoncurrentTime = "DaysSinceNoncurrentTime"
)

// readBucket reads the bucket's settings with a plain request. The SDK's call drops a condition of zero days, so that a
// harmless rule would look like one that deletes everything.
func (s service) readBucket(ctx context.Context) (*jsonapi.Bucket, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.api+"b/"+url.PathEscape(s.bucket.BucketName()), nil)
	if err != nil {
		return nil, err
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, s.classify(err)
	}
	defer response.Body.Close()
	if err := googleapi.CheckResponse(response); err != nil {
		return nil, s.classify(err)
	}
	body, err := remote.ReadBody(response.Body)
	if err != nil {
		return nil, err
	}
	return decodeBucket(body)
}

// decodeBucket decodes a bucket's settings. The API's types cannot tell zero days from no condition, so it lists each
// such condition that is present in the rule's ForceSendFields.
func decodeBucket(body []byte) (*jsonapi.Bucket, error) {
	var bucket jsonapi.Bucket
	var given struct {
		Lifecycle struct {
			Rule []struct {
				Condition struct{ DaysSinceCustomTime, DaysSinceNoncurrentTime *int64 }
			}
		}
	}
	if err := errors.Join(json.Unmarshal(body, &bucket), json.Unmarshal(body, &given)); err != nil {
		return nil, err
	}
	for i, rule := range given.Lifecycle.Rule {
		for name, days := range map[string]*int64{sinceCustomTime: rule.Condition.DaysSinceCustomTime, sinceNoncurrentTime: rule.Condition.DaysSinceNoncurrentTime} {
			if days != nil {
				when := bucket.Lifecycle.Rule[i].Condition
				when.ForceSendFields = append(when.ForceSendFields, name)
			}
		}
	}
	return &bucket, nil
}
