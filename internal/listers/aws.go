package listers

import (
	"cmp"
	"slices"
	"strings"
)

// awsForm is one form that a type's ARNs can have, with the forms of the IDs that belong to it.
type awsForm struct {
	arn shape
	ids []shape
}

// awsRules are the rules for one type of the aws or aws-native provider. forms is empty for a type that awsKinds lacks.
type awsRules struct {
	forms []awsForm
	// bridged is set for the provider that is bridged from Terraform, where each resource may name a region of its own.
	bridged bool
	// nameInput is the aws-native input that fills the {name} part of a form. It is empty for a type that
	// awsNativeNameInputs lacks, and idFor then gives no ID.
	nameInput string
}

func awsTerraformRules(native string) awsRules {
	r := awsRules{bridged: true}
	for _, kind := range awsKinds {
		if name, ok := strings.CutPrefix(native, "aws_"); ok && hasWord(kind.terraform, name) {
			r.forms = append(r.forms, newAWSForm(kind.arn, kind.terraformIDs))
		}
	}
	return r
}

func awsNativeRules(native string) awsRules {
	r := awsRules{nameInput: awsNativeNameInputs[native]}
	for _, kind := range awsKinds {
		if name, ok := strings.CutPrefix(native, "AWS::"); ok && hasWord(kind.cloudFormation, name) {
			r.forms = append(r.forms, newAWSForm(kind.arn, kind.cloudControlIDs))
		}
	}
	return r
}

func newAWSForm(arn shape, ids string) awsForm {
	if ids == last {
		parts := arn.parts()
		ids = "{" + parts[len(parts)-1] + "}"
	}
	form := awsForm{arn: arn}
	for id := range strings.FieldsSeq(ids) {
		form.ids = append(form.ids, shape(id))
	}
	return form
}

func (f awsForm) wholeARN() shape {
	where := ":{REGION}:{ACCOUNT}:"
	if isGlobal(f.arn) {
		where = "::{ACCOUNT}:"
	}
	return shape("arn:{PARTITION}:" + strings.Replace(string(f.arn), ":", where, 1))
}

// AWSGlobalKind returns, for an AWS type whose objects are in no region, their ARNs' service and kind of
// resource, such as "iam:role". For any other type it returns "".
func (t Type) AWSGlobalKind() string {
	r, ok := t.rules().(awsRules)
	if !ok || !r.listed() || !isGlobal(r.forms[0].arn) {
		return ""
	}
	kind, _, _ := strings.Cut(string(r.forms[0].arn), "{")
	kind, _, _ = strings.Cut(kind, "/")
	return kind
}

func isGlobal(arn shape) bool {
	service, _, _ := strings.Cut(string(arn), ":")
	return service == "iam" || service == "route53" || service == "cloudfront"
}

func (r awsRules) listed() bool { return len(r.forms) > 0 && r.forms[0].arn != "" }

// idsOf guesses for a type that is not listed: its ID may be the ARN, the ARN's last segment, or all that follows the kind
// of resource.
func (r awsRules) idsOf(arn string, scope Scope) []string {
	fields := strings.SplitN(arn, ":", 6)
	if len(fields) != 6 || fields[0] != "arn" || fields[5] == "" {
		return nil
	}
	service, resource := fields[2], fields[5]
	home := Scope{Partition: fields[1], Region: fields[3], Account: fields[4]}
	var ids []string
	if r.listed() {
		ids = r.matchingIDs(arn, service+":"+resource, home)
	} else {
		afterKind, lastSegment := resource[strings.IndexAny(resource, "/:")+1:], resource[strings.LastIndexAny(resource, "/:")+1:]
		ids = slices.Compact([]string{arn, lastSegment, afterKind})
	}
	for i, id := range ids {
		ids[i] = r.inRegion(id, home.Region, scope)
	}
	return ids
}

func (r awsRules) matchingIDs(arn, serviceAndResource string, home Scope) []string {
	for _, form := range r.forms {
		values, ok := form.arn.match(serviceAndResource)
		if !ok {
			continue
		}
		values["ARN"] = arn
		var ids []string
		for _, id := range form.ids {
			ids = append(ids, id.fill(func(part string) string { return cmp.Or(values[part], awsScopePart(part, home)) }))
		}
		return ids
	}
	return nil
}

// inRegion adds the suffix by which the Terraform provider imports from a region other than its own.
func (r awsRules) inRegion(id, region string, scope Scope) string {
	if r.bridged && id != "" && region != "" && scope.Region != "" && region != scope.Region {
		return id + "@" + region
	}
	return id
}

// readByName tries idFor with every input and the scope set. If that gives no ID, no real inputs will.
func (r awsRules) readByName() bool {
	anything := func(...string) string { return "x" }
	return r.idFor(anything, Scope{Partition: "x", Region: "x", Account: "x"}) != ""
}

func (r awsRules) idFor(input Input, scope Scope) string {
	home := scope
	switch {
	case r.bridged:
		home.Region = cmp.Or(input("region"), scope.Region)
	case r.nameInput == "":
		return ""
	}
	for _, form := range r.forms {
		if id := r.formID(form, input, home); id != "" {
			return r.inRegion(id, home.Region, scope)
		}
	}
	return ""
}

// formID fills the form's likeliest ID from the inputs, for an object that lives in home. It returns "" if a part has no value.
func (r awsRules) formID(form awsForm, input Input, home Scope) string {
	var value func(part string) string
	value = func(part string) string {
		switch {
		case part == "ARN":
			return form.wholeARN().fill(value)
		case part == "cluster":
			return input(part)[strings.LastIndex(input(part), "/")+1:] // It may be an ARN.
		case part == "path":
			return cmp.Or(input("path"), "/")
		case part == "eventBusName":
			return customBus(input(part), r.bridged)
		case part == "name" && !r.bridged:
			return input(r.nameInput)
		}
		return cmp.Or(awsScopePart(part, home), inputFor(part, input))
	}
	return form.ids[0].fill(value)
}

// customBus returns an event rule's bus as it is written in the rule's ID. For the default bus it returns "", so that
// the form with a bus cannot be filled and the next form, which has none, is used.
func customBus(nameOrARN string, keepARN bool) string {
	if _, name, isARN := strings.Cut(nameOrARN, ":event-bus/"); isARN && !keepARN {
		nameOrARN = name
	}
	if nameOrARN == "default" {
		return ""
	}
	return nameOrARN
}

func awsScopePart(part string, scope Scope) string {
	switch part {
	case "PARTITION":
		return scope.Partition
	case "REGION":
		return scope.Region
	case "ACCOUNT":
		return scope.Account
	case "DOMAIN":
		return cmp.Or(awsDomains[scope.Partition], "amazonaws.com")
	}
	return ""
}
