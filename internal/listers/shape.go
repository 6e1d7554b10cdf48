package listers

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A shape is the form of a name or an ID, with its variable parts in braces:
//
//	{name}    the input of that name; it holds no slash or colon
//	{name*}   the same, but it may hold them
//	{a|b}     the first of those inputs that is set, where the provider's versions name one differently
//	{path}    an IAM path, with its first and last slash
//	{ID}      a part in capitals is not an input
//
// A part in capitals is known only from a listed name, so an ID that has one cannot be told before the create. The exceptions
// are in AWS IDs: {PARTITION}, {REGION}, {ACCOUNT} and {DOMAIN} follow from the [Scope], and {ARN} is the object's whole ARN.
type shape string

var (
	partPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{([^}*]+)\*?\}`) })
	// matchers holds each shape's expression, since a listing meets the same few shapes many times.
	matchers sync.Map
)

// parts returns the names of the variable parts.
func (s shape) parts() []string {
	var names []string
	for _, part := range partPattern().FindAllStringSubmatch(string(s), -1) {
		names = append(names, part[1])
	}
	return names
}

// match returns the value of each part, if text has the shape.
func (s shape) match(text string) (map[string]string, bool) {
	if literal, _, _ := strings.Cut(string(s), "{"); !strings.HasPrefix(text, literal) {
		return nil, false
	}
	found := s.matcher().FindStringSubmatch(text)
	if found == nil {
		return nil, false
	}
	values := map[string]string{}
	for i, name := range s.parts() {
		values[name] = found[i+1]
	}
	return values, true
}

func (s shape) matcher() *regexp.Regexp {
	if known, ok := matchers.Load(s); ok {
		return known.(*regexp.Regexp)
	}
	literals := partPattern().Split(string(s), -1)
	expression := regexp.QuoteMeta(literals[0])
	for i, part := range partPattern().FindAllString(string(s), -1) {
		switch {
		case part == "{path}":
			expression += `(/(?:.*/)?)`
		case strings.HasSuffix(part, "*}"):
			expression += `(.+)`
		default:
			expression += `([^/:]+)`
		}
		expression += regexp.QuoteMeta(literals[i+1])
	}
	matcher := regexp.MustCompile("^" + expression + "$")
	matchers.Store(s, matcher)
	return matcher
}

// fill returns the shape with a value for each part, or "" if one has none.
func (s shape) fill(value func(part string) string) string {
	whole := true
	filled := partPattern().ReplaceAllStringFunc(string(s), func(part string) string {
		text := value(strings.Trim(part, "{}*"))
		whole = whole && text != ""
		return text
	})
	if !whole {
		return ""
	}
	return filled
}

func isInput(part string) bool { return part != strings.ToUpper(part) }

// inputFor returns the value of a part that is an input.
func inputFor(part string, input Input) string {
	if !isInput(part) {
		return ""
	}
	for name := range strings.SplitSeq(part, "|") {
		if value := input(name); value != "" {
			return value
		}
	}
	return ""
}

// hasWord reports whether a word is in a table's cell, which is a list of words with spaces between them.
func hasWord(cell, word string) bool { return slices.Contains(strings.Fields(cell), word) }
