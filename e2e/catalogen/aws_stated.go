package main

import (
	"regexp"
	"slices"
	"strings"
)

// statedID is what the documentation of an AWS type says of its ID.
type statedID struct {
	// pieces are those of the example, and separator is what stands between them.
	pieces    []string
	separator string
	// phrases say what each piece is, such as "the environment ID". They are empty if the documentation could not be understood.
	phrases []string
}

var (
	identityPattern = regexp.MustCompile(`(?s)#### Required(.*?)(?:####|Using)`)
	quoted          = regexp.MustCompile("\\* `(\\w+)`")
	// sentencePattern finds the words that describe the ID, in a sentence such as "Using `pulumi import`, import clusters using the `name`."
	sentencePattern = regexp.MustCompile("Using `pulumi import`.*? (?:using|by|via) (.*?)(?:\\. |\\.?\\n|: )")
	inBrackets      = regexp.MustCompile(`\(([^)]*)\)`)
	// afterPhrases begins what a sentence says once it has named the parts.
	afterPhrases   = regexp.MustCompile(`,? ?\b(separated|delimited|concatenated|joined|combined|in the form|with a|value|found|from|which|comma|colon|slash|For example)\b.*`)
	betweenPhrases = regexp.MustCompile(`,? and |,? together with |, ?|[/:|]`)
	beforePhrases  = regexp.MustCompile(`.*\b(combination|string|identifiers|concatenation) (of|combining) `)
	isAccount      = regexp.MustCompile(`^\d{12}$`)
	arnPlace       = regexp.MustCompile(`(arn:aws:[\w-]+):[^:]*:[^:]*:`)
	// sampleSpot is the end of a piece, where a sample can go without changing its form.
	sampleSpot = regexp.MustCompile(`[0-9A-Za-z]{0,8}$`)
)

func statedIDOf(t *terraformType) (stated statedID, ok bool) {
	examples, section := t.sdk.exampleIDs(), t.sdk.importSection()
	identity := allGroups(quoted, firstGroup(identityPattern, section))
	if len(identity) == 1 && strings.HasSuffix(idWord(identity[0]), "arn") && !t.isInput("name") || slices.Equal(identity, []string{"arn"}) {
		examples = slices.DeleteFunc(examples, func(example string) bool { return !strings.HasPrefix(example, "arn:") })
		return statedID{pieces: append(examples, "")[:1], phrases: identity}, true
	}
	if len(examples) == 0 {
		// The provider's request may say what the ID is.
		return statedID{pieces: []string{""}, phrases: []string{""}}, true
	}
	sentence := firstGroup(sentencePattern, section)
	// Each is a way to read the documentation. The first that has as many parts as the example is taken.
	readings := [][]string{phrasesIn(inBrackets.ReplaceAllString(sentence, "")), identity, phrasesIn(firstGroup(inBrackets, sentence))}
	for _, separator := range []string{",", "|", ":", "/", "_", "\n"} {
		pieces := strings.Split(examples[0], separator)
		// An ARN has these separators in it, so it can only be the last piece.
		if before, arn, hasARN := strings.Cut(separator+examples[0], separator+"arn:"); strings.Contains(":/_", separator) && strings.Contains(examples[0], "arn:") {
			if pieces = examples[:1]; hasARN && before != "" {
				pieces = append(strings.Split(before[1:], separator), "arn:"+arn)
			}
		}
		if len(pieces) == 1 && separator != "\n" {
			continue
		}
		if i := slices.IndexFunc(readings, func(phrases []string) bool { return len(phrases) == len(pieces) }); i >= 0 {
			return statedID{pieces, strings.TrimSpace(separator), readings[i]}, true
		}
		if separator == "," || separator == "|" || separator == ":" {
			// The provider's request may still say what the pieces are.
			return statedID{pieces, separator, make([]string, len(pieces))}, true
		}
	}
	return statedID{pieces: examples[:1], phrases: []string{""}}, !strings.Contains(examples[0], "/") || strings.HasPrefix(examples[0], "arn:")
}

func phrasesIn(sentence string) []string {
	sentence = beforePhrases.ReplaceAllString(afterPhrases.ReplaceAllString(sentence, ""), "")
	phrases := slices.DeleteFunc(betweenPhrases.Split(sentence, -1), func(phrase string) bool { return squashed(phrase) == "" })
	for i, phrase := range phrases {
		if _, name, isQuoted := strings.Cut(phrase, "`"); isQuoted && !strings.HasPrefix(name, "id`") {
			phrase, _, _ = strings.Cut(name, "`")
		} else {
			phrase, _, _ = strings.Cut(phrase, " of ")
		}
		phrases[i] = strings.TrimPrefix(strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(phrase), "the "), "their "), "its ")
	}
	return phrases
}

// withSamples returns the example with a sample in each piece, apart from those in capitals, which are one of a few fixed words.
func (s statedID) withSamples(t *terraformType) string {
	pieces := slices.Clone(s.pieces)
	for i, piece := range pieces {
		switch {
		case !strings.HasPrefix(piece, "arn:") && strings.HasSuffix(idWord(s.phrases[i]), "arn"):
			pieces[i] = "arn:aws:service:" + awsRegion + ":" + awsAccount + ":thing/" + t.sample(i)
		case isAccount.MatchString(piece) && len(pieces) > 1:
			pieces[i] = awsAccount
		case len(pieces) == 1 || strings.Trim(piece, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") != "":
			pieces[i] = piece[:sampleSpot.FindStringIndex(piece)[0]] + t.sample(i)
		}
		// The provider refuses an ARN that is in another account or region than its own.
		pieces[i] = arnPlace.ReplaceAllString(pieces[i], "${1}:"+awsRegion+":"+awsAccount+":")
	}
	return strings.Join(pieces, s.separator)
}

// resolve says where each part of the ID comes from. asked is the provider's request for the ID that withSamples gave.
func (s statedID) resolve(t *terraformType, asked request) (parts []idPart) {
	for i, phrase := range s.phrases {
		part := idPart{}
		// The request's parameter says more than a phrase that is just "id".
		parameter := firstGroup(regexp.MustCompile(`([A-Za-z]+?)s?(?:\.member)?(?:\.1)?(?:":\[?"|=)[^"&]*`+t.sample(i)), asked.Text)
		for _, name := range []string{phrase, parameter} {
			if name != "" && name != "Value" {
				part.names = append(part.names, name)
			}
		}
		if len(part.names) == 2 && idWord(phrase) == "id" {
			slices.Reverse(part.names)
		}
		if s.pieces[i] == "" && strings.HasSuffix(idWord(parameter), "arn") {
			phrase = parameter
		}
		if len(part.names) > 0 {
			if input := inputNamed(t, part.names[0]); input != "" {
				part.input = t.part(input)
				// The provider takes its own account if the resource names none.
				if !t.attributes[input].Required && (strings.HasSuffix(input, "account_id") || input == "catalog_id") {
					part.input += "|ACCOUNT"
				}
			}
		}
		if isARN := strings.HasPrefix(s.pieces[i], "arn:") || strings.HasSuffix(idWord(phrase), "arn"); isARN && !strings.HasSuffix(strings.ToLower(part.input), "name") {
			part.isARN = part.input == ""
		} else if isARN {
			part.input, part.isARN = "", true
		}
		parts = append(parts, part)
	}
	return parts
}
