package simcloud

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// Project is the one that the cloud's Google objects are in.
const Project = "simulated"

// assetForms has the kinds that the inventory knows, and takes a region and an ID.
var assetForms = map[string]string{
	"google_container_cluster": "//container.googleapis.com/projects/" + Project + "/locations/%s/clusters/%s",
	"google_compute_instance":  "//compute.googleapis.com/projects/" + Project + "/zones/%s/instances/%s",
}

// Inventory serves a cloud as Google's Cloud Asset Inventory does, for a search by one label.
type Inventory struct{ Cloud Cloud }

type asset struct {
	Name    string            `json:"name"`
	Project string            `json:"project"`
	Labels  map[string]string `json:"labels"`
}

func (v Inventory) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	key, value, isByLabel := strings.Cut(strings.TrimPrefix(r.FormValue("query"), "labels."), ":")
	objects, err := v.Cloud.Objects()
	if err != nil || !isByLabel || r.URL.Path != "/v1/projects/"+Project+":searchAllResources" {
		http.Error(w, `{"error": {"code": 400, "status": "INVALID_ARGUMENT"}}`, http.StatusBadRequest)
		return
	}
	var reply struct {
		Results []asset `json:"results"`
	}
	for _, object := range objects {
		if form := assetForms[object.Kind]; form != "" && object.Tags[key] == value {
			reply.Results = append(reply.Results, asset{fmt.Sprintf(form, object.Region, object.ID), "projects/" + Project, object.Tags})
		}
	}
	_ = json.NewEncoder(w).Encode(reply)
}
