package main

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/internal/catalog"
)

const awsRegion, awsAccount = "us-east-1", "123456789012"

var awsConfig = map[string]string{"region": awsRegion, "accessKey": "none", "secretKey": "none", "maxRetries": "1", "skipMetadataApiCheck": "true"}

var (
	operationInError = regexp.MustCompile(`operation error [^:]+: (\w+)`)
	wantsARN         = regexp.MustCompile(`pars.* as (an )?ARN`)
)

// propose tries the documentation's example of an ID, with samples in its parts. The provider's request then shows the service and the
// action, and so the format of the type's ARNs.
func (r *awsReference) propose(t *terraformType) *proposal {
	stated, ok := statedIDOf(t)
	if !ok {
		return nil
	}
	first := r.proposeStated(t, stated)
	first.otherwise = func(a answer) *proposal {
		if a.Request.Service != "" || !wantsARN.MatchString(a.Error) {
			return nil
		}
		return r.proposeStated(t, statedID{pieces: []string{""}, phrases: []string{"arn"}})
	}
	return first
}

func (r *awsReference) proposeStated(t *terraformType, stated statedID) *proposal {
	return &proposal{id: stated.withSamples(t), conclude: func(entry *catalog.Entry, a answer) {
		service, shown := a.Request.Service, catalog.ByProvider
		if service == "" && (!operationInError.MatchString(a.Error) || slices.Contains(stated.phrases, "")) {
			return
		} else if service == "" {
			// The provider has accepted the ID, but lists all the objects and picks one itself. So only the documentation says what the parts are.
			service, shown = r.serviceOf(t.sdk.module), catalog.BySchema
		}
		parts := stated.resolve(t, a.Request)
		if parts[0].isARN && strings.HasPrefix(stated.pieces[0], "arn:") {
			service = cmp.Or(arnFormat(stated.pieces[0]).field(2), service)
		}
		var format arnFormat
		hasTags := t.attributes["tags"].Optional
		if hasTags || parts[0].isARN {
			format = r.formatOf(t, service, firstGroup(operationInError, a.Error), stated.pieces[0])
		}
		// The documentation of many types says "name" by mistake. If the ARN has only IDs, the provider's request has to agree.
		if own := &parts[len(parts)-1]; hasTags && own.input == "name" && format != "" && format.variableFor(true, "name") == "" &&
			!slices.ContainsFunc(own.names[1:], func(parameter string) bool { return strings.HasSuffix(idWord(parameter), "name") }) {
			*own = idPart{names: []string{"id"}}
		}
		// The documentation may call an ID just that, although it is a path of all the names in the ARN.
		separator := stated.separator
		if names := strings.Count(stated.pieces[0], "/") + 1; len(parts) == 1 && names > 1 && !parts[0].isARN && parts[0].input == "" {
			if parts, separator = nil, "/"; names != len(format.variables()) {
				return
			}
			for _, variable := range format.variables() {
				parts = append(parts, idPart{names: []string{variable}})
			}
		}
		form, isListed, ok := r.form(parts, separator, format, func(variable string, isLast bool) string {
			input := inputNamed(t, variable)
			if isLast && t.isInput("name") {
				input = "name"
			}
			if !strings.HasSuffix(idWord(variable), "name") || input == "" || input == "name" && !isLast {
				return ""
			}
			return t.part(input)
		})
		if !ok {
			return
		}
		entry.Forms, entry.Listed, entry.Shown = []catalog.Form{form}, isListed && hasTags, shown
		if cloudFormation, ok := r.cloudFormation[squashed(t.sdk.module+t.sdk.name)]; ok && hasTags {
			entry.Name.MaxLength = r.maxNameLength(cloudFormation.Type, squashed(t.sdk.name)+"name", "name")
		}
	}}
}

// formatOf returns the format of a type's ARNs, or "" if none of the service's is likely enough. action is the one with which the provider
// reads an object. example is a part of the documentation's ID, which may be an ARN.
func (r *awsReference) formatOf(t *terraformType, service, action, example string) (best arnFormat) {
	// A request is not always signed for the service that is in the ARN.
	same := r.cloudFormation[squashed(t.sdk.module+t.sdk.name)].ARN
	if len(r.kindsOf(service)) == 0 {
		service = cmp.Or(same.field(2), r.serviceOf(t.sdk.module))
	}
	ofAction, bestScore := r.kindsOfAction(service, action), 0
	for _, kind := range r.kindsOf(service) {
		key, score := stem(kind.Key), 0
		if _, fits := kind.Format.shape(nil).Match(service + ":" + arnFormat(example).field(5)); fits && strings.HasPrefix(example, "arn:") {
			score += 1000
		}
		if kind.Format == same {
			score += 500
		}
		if slices.Contains(ofAction, kind.Key) {
			// An action on a child is about its parents too, whose formats are shorter.
			score += 100 + 10*len(kind.Format.variables())
		}
		// An action names its object, as DescribeVolumes does, and so does the type.
		for _, name := range []string{stem(t.name), stem(action)} {
			if strings.HasSuffix(name, key) {
				score += 50 + len(key)
			}
		}
		if score > bestScore {
			best, bestScore = kind.Format, score
		}
	}
	return best
}

// inputNamed returns the input that a phrase or a parameter stands for, such as cluster_name for "the cluster name", or "".
func inputNamed(t *terraformType, phrase string) string {
	phrase, best := idWord(phrase), ""
	for _, name := range t.attributeNames() {
		if strings.HasSuffix(phrase, idWord(name)) && len(name) > len(best) && t.attributes[name].Type == terraformString {
			best = name
		}
	}
	// "The bucket name" may be the input bucket, unless it is the name of the type's own object, as "the policy name" is for a policy.
	if shorter := strings.TrimSuffix(phrase, "name"); shorter != phrase && (best == "" || best == "name" && !strings.HasSuffix(squashed(t.name), shorter)) {
		input, _ := only(t.attributeNames(), func(name string) bool { return t.isInput(name) && idWord(name) == shorter })
		best = cmp.Or(input, best)
	}
	// "The snapshot identifier" may be db_snapshot_identifier, whose first word is the type's. It is not source_snapshot_id, which is another object's.
	if best == "" || best == "id" && phrase != "id" {
		best, _ = only(t.requiredInputs(""), func(name string) bool {
			before, ends := strings.CutSuffix(idWord(name), phrase)
			return ends && strings.Contains(squashed(t.name), before)
		})
	}
	if !t.isInput(best) {
		return ""
	}
	return best
}
