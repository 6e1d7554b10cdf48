package main

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
)

// This file compares names that mean one thing, but that each source spells in its own way.

var notAlphanumeric = regexp.MustCompile(`[^a-z0-9]`)

// squashed returns a name in lower case, with only its letters and digits.
func squashed(name string) string { return notAlphanumeric.ReplaceAllString(strings.ToLower(name), "") }

// stem returns the same text for a name's singular and its plural, as for "policy" and "policies", or "address" and "addresses".
func stem(name string) string { return strings.TrimRight(squashed(name), "eisy") }

// eitherEndsWith reports whether one of two names ends with the other.
func eitherEndsWith(a, b string) bool {
	return a != "" && b != "" && (strings.HasSuffix(a, b) || strings.HasSuffix(b, a))
}

var wordStart = regexp.MustCompile(`_.`)

// camelCase returns Pulumi's usual name for a Terraform argument.
func camelCase(argument string) string {
	return wordStart.ReplaceAllStringFunc(argument, func(start string) string { return strings.ToUpper(start[1:]) })
}

// firstGroup returns what an expression's first group matches in text, or "".
func firstGroup(expression *regexp.Regexp, text string) string {
	if found := expression.FindStringSubmatch(text); found != nil {
		return found[1]
	}
	return ""
}

// allGroups returns what an expression's first group matches, each time that the expression matches.
func allGroups(expression *regexp.Regexp, text string) (groups []string) {
	for _, found := range expression.FindAllStringSubmatch(text, -1) {
		groups = append(groups, found[1])
	}
	return groups
}

// only returns the one item that fits. It reports false if none does, or several.
func only[T any](items []T, fits func(T) bool) (one T, ok bool) {
	for _, item := range items {
		if !fits(item) {
			continue
		}
		if ok {
			return *new(T), false
		}
		one, ok = item, true
	}
	return one, ok
}

func readJSON(path string, into any) error {
	body, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}
