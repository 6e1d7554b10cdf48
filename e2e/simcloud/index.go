package simcloud

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// Account is the one that the cloud's objects are in.
const Account = "123456789012"

// arnForms has the kinds that the tagging API knows, and takes a region and an ID.
var arnForms = map[string]string{
	"aws_sqs_queue":             "arn:aws:sqs:%s:" + Account + ":%s",
	"aws_sns_topic":             "arn:aws:sns:%s:" + Account + ":%s",
	"aws_s3_bucket":             "arn:aws:s3:::%[2]s",
	"aws_s3_bucket_legacy":      "arn:aws:s3:::%[2]s",
	"aws_vpc":                   "arn:aws:ec2:%s:" + Account + ":vpc/%s",
	"aws_cloudwatch_log_group":  "arn:aws:logs:%s:" + Account + ":log-group:%s",
	"aws_new_widget":            "arn:aws:new:%s:" + Account + ":widget/%s",
	"aws_secretsmanager_secret": "arn:aws:secretsmanager:%s:" + Account + ":secret:%s",
	"aws_lb_target_group":       "arn:aws:elasticloadbalancing:%s:" + Account + ":targetgroup/group/%s",
}

// Index serves a cloud as AWS's tagging API does, with the one call of STS that goes with it.
type Index struct {
	Cloud Cloud

	mu sync.Mutex
	// lag is how many listings are still to show stale, and not what is live.
	lag      int
	stale    []Object
	denied   bool
	listings int
}

// Lag has that many listings show the cloud as it was when it had those objects.
func (x *Index) Lag(listings int, stale ...Object) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.lag, x.stale = listings, stale
}

// Deny takes away the permission to list.
func (x *Index) Deny() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.denied = true
}

// Listings counts those so far.
func (x *Index) Listings() int {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.listings
}

type tag struct{ Key, Value string }

type tagged struct {
	ResourceARN string
	Tags        []tag
}

func (x *Index) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("X-Amz-Target") == "" {
		action := r.FormValue("Action")
		_, _ = fmt.Fprintf(w, "<%[1]sResponse><%[1]sResult><Account>%[2]s</Account><Arn>arn:aws:iam::%[2]s:user/tester</Arn></%[1]sResult></%[1]sResponse>",
			action, Account)
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.denied {
		http.Error(w, `{"__type": "AccessDeniedException", "Message": "not authorized to perform: tag:GetResources"}`, http.StatusBadRequest)
		return
	}
	var request struct {
		TagFilters []struct {
			Key    string
			Values []string
		}
	}
	objects, err := x.Cloud.Objects()
	if err != nil || json.NewDecoder(r.Body).Decode(&request) != nil || len(request.TagFilters) != 1 {
		http.Error(w, `{"__type": "InvalidParameterException"}`, http.StatusBadRequest)
		return
	}
	if x.listings++; x.lag > 0 {
		x.lag, objects = x.lag-1, x.stale
	}
	var reply struct{ ResourceTagMappingList []tagged }
	for _, object := range objects {
		form, filter := arnForms[object.Kind], request.TagFilters[0]
		// The signature's scope has the region that was asked.
		if form == "" || !strings.Contains(r.Header.Get("Authorization"), "/"+object.Region+"/") || !slices.Contains(filter.Values, object.Tags[filter.Key]) {
			continue
		}
		found := tagged{ResourceARN: fmt.Sprintf(form, object.Region, object.ID)}
		for key, value := range object.Tags {
			found.Tags = append(found.Tags, tag{key, value})
		}
		reply.ResourceTagMappingList = append(reply.ResourceTagMappingList, found)
	}
	_ = json.NewEncoder(w).Encode(reply)
}
