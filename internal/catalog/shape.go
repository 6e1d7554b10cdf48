package catalog

import (
	"regexp"
	"strings"
	"sync"
)

// A Shape is the form of an ID, or of a cloud's name for an object, with its variable parts in braces:
//
//	{name}    the resource's input of that name; it has no slash or colon
//	{name*}   the same, but it may have them
//	{a|b}     the first of those that has a value, as where the provider's versions name an input differently
//	{path}    an IAM path, with its first and last slash
//	{ID}      a part in capitals is not an input
//
// A part in capitals is known only from a listing, so an ID that has one cannot be told before the create. The exceptions are
// {PARTITION}, {REGION}, {ZONE}, {ACCOUNT} and {DOMAIN}, which follow from the provider's settings, and {ARN}, which is the
// object's whole ARN.
type Shape string

var (
	partPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{([^}]+)\}`) })
	// matchers has each shape's expression, since a listing meets the same few shapes many times.
	matchers sync.Map
)

// A Part is what stands between a pair of braces in a [Shape].
type Part string

// Name is the part without its "*". It is the key of the part's value in what [Shape.Match] returns.
func (p Part) Name() string { return strings.TrimSuffix(string(p), "*") }

// IsWhole reports whether the part's value may have slashes and colons.
func (p Part) IsWhole() bool { return strings.HasSuffix(string(p), "*") }

// Choices returns the names that may give the part its value, in the order in which they are tried.
func (p Part) Choices() []string { return strings.Split(p.Name(), "|") }

// IsInput reports whether one of a part's [Part.Choices] names an input.
func IsInput(choice string) bool { return choice != strings.ToUpper(choice) }

// Parts returns the shape's variable parts.
func (s Shape) Parts() (parts []Part) {
	for _, part := range partPattern().FindAllStringSubmatch(string(s), -1) {
		parts = append(parts, Part(part[1]))
	}
	return parts
}

// Match returns the value of each part, by [Part.Name], if text has the shape. Letter case does not matter, since Azure lists an
// ID's fixed words in whatever case they were last sent.
func (s Shape) Match(text string) (map[string]string, bool) {
	if literal, _, _ := strings.Cut(string(s), "{"); len(text) < len(literal) || !strings.EqualFold(text[:len(literal)], literal) {
		return nil, false
	}
	found := s.matcher().FindStringSubmatch(text)
	if found == nil {
		return nil, false
	}
	values := map[string]string{}
	for i, part := range s.Parts() {
		values[part.Name()] = found[i+1]
	}
	return values, true
}

func (s Shape) matcher() *regexp.Regexp {
	if known, ok := matchers.Load(s); ok {
		return known.(*regexp.Regexp)
	}
	literals := partPattern().Split(string(s), -1)
	expression := regexp.QuoteMeta(literals[0])
	for i, part := range s.Parts() {
		switch {
		case part == "path":
			expression += `(/(?:.*/)?)`
		case part.IsWhole():
			expression += `(.+)`
		default:
			expression += `([^/:]+)`
		}
		expression += regexp.QuoteMeta(literals[i+1])
	}
	matcher := regexp.MustCompile("(?i)^" + expression + "$")
	matchers.Store(s, matcher)
	return matcher
}

// Fill returns the shape with a value for each part, or "" if one has none.
func (s Shape) Fill(value func(Part) string) string {
	whole := true
	filled := partPattern().ReplaceAllStringFunc(string(s), func(part string) string {
		text := value(Part(part[1 : len(part)-1]))
		whole = whole && text != ""
		return text
	})
	if !whole {
		return ""
	}
	return filled
}
