package recorded

import (
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/records"
)

// Addresses returns the texts that identify a state's object: its ID, and its ARN, self link or URL. Secrets are left out.
func Addresses(state *records.State) []string {
	return textsAmong(string(state.ID), state.Outputs["arn"], state.Outputs["selfLink"], state.Outputs["url"])
}

// CloudNames returns the names that a state's object has in its cloud, which another object may have too. Secrets are left out.
func CloudNames(state *records.State) []string {
	metadata, _ := state.Outputs["metadata"].(map[string]any)
	return textsAmong(state.Outputs["name"], metadata["name"])
}

func textsAmong(values ...any) (texts []string) {
	for _, value := range values {
		if text, _ := value.(string); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

// MatchedBy says what a user's query is to a state: its "id", "name", "type" or "urn", or "" if it is none of them. An ARN counts as
// an ID. A name is the resource's or the object's, and a type is the whole token or its last part, in any letter case.
func MatchedBy(state *records.State, query string) string {
	token := string(state.Type)
	switch {
	case slices.Contains(Addresses(state), query) || SameID(state.URN, string(state.ID), query):
		return "id"
	case query == state.URN.Name() || slices.Contains(CloudNames(state), query):
		return "name"
	case strings.EqualFold(query, token) || strings.EqualFold(query, token[strings.LastIndex(token, ":")+1:]):
		return "type"
	case query == string(state.URN):
		return "urn"
	}
	return ""
}
