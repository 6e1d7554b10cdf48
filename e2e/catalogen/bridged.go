package main

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/internal/catalog"
)

// bridgedFamily is a Pulumi package that is bridged from a Terraform provider.
type bridgedFamily struct {
	pkg, terraform string
	// config is the configuration with which the provider talks to the stand-in cloud.
	config map[string]string
	// propose reads what the SDK says of a type's ID. It returns nil if it cannot make sense of that.
	propose func(*terraformType) *proposal
}

// proposal is an ID to try on the real provider.
type proposal struct {
	id string
	// conclude fills in the type's entry, given how the provider has answered.
	conclude func(*catalog.Entry, answer)
	// otherwise, if set, returns a second proposal for an answer which shows that this one was wrong, and nil for any other.
	otherwise func(answer) *proposal
}

// terraformType is one type of a Terraform provider.
type terraformType struct {
	name string
	// token is the one that Pulumi's dynamic bridge gives it.
	token      string
	attributes map[string]attribute
	// sdk is the zero value if the SDK lacks the type.
	sdk sdkResource
}

type attribute struct {
	Type     int  `json:"type"`
	Optional bool `json:"optional"`
	Required bool `json:"required"`
}

// terraformString is the bridge's number for the type of a string.
const terraformString = 4

func (t *terraformType) attributeNames() []string { return slices.Sorted(maps.Keys(t.attributes)) }

// isInput reports whether a program can set the attribute to a string. Older types let it set "id" or "arn", to no effect.
func (t *terraformType) isInput(name string) bool {
	a := t.attributes[name]
	return a.Type == terraformString && (a.Optional || a.Required) && name != "id" && name != "arn"
}

// requiredInputs returns the strings that a program must set, and whose names have that ending.
func (t *terraformType) requiredInputs(ending string) []string {
	return slices.DeleteFunc(t.attributeNames(), func(name string) bool {
		return !t.isInput(name) || !t.attributes[name].Required || !strings.HasSuffix(name, ending)
	})
}

// part returns the part of a shape that stands for an input. Pulumi's own SDK calls some arguments just "name".
func (t *terraformType) part(input string) string {
	part := camelCase(input)
	if _, hasName := t.attributes["name"]; !hasName && t.sdk.inputLike(part) == "" && t.sdk.inputLike("name") != "" {
		part += "|name"
	}
	return part
}

// sample returns a made-up value for a part of the type's ID, by which the provider's request for that object can be told from all others.
func (t *terraformType) sample(part int) string {
	sum := sha256.Sum256(fmt.Append(nil, t.name, part))
	return "f" + hex.EncodeToString(sum[:4])[:7]
}

var (
	saysGlobal  = regexp.MustCompile(`(?i)globally unique|unique (across|within|in) (the entire|all of|all) Azure|global(ly)? across`)
	softDeletes = regexp.MustCompile(`^(soft_delete_retention_days|purge_protection_enabled|recovery_window_in_days)$`)
)

// entries returns an entry for each of the provider's types.
func (f bridgedFamily) entries(modules string, folders map[string]string, answers string) ([]catalog.Entry, error) {
	p, err := newProber(f, folders, answers)
	if err != nil {
		return nil, err
	}
	defer p.close()
	mapping, err := p.mapping()
	if err != nil {
		return nil, err
	}
	types, err := parseMapping(mapping)
	if err != nil {
		return nil, err
	}
	resources, err := readSDK(modules, f.pkg)
	if err != nil {
		return nil, err
	}
	matchSDK(types, resources)
	proposals, questions := map[string]*proposal{}, []question{}
	for _, t := range types {
		proposed := proposeException(t)
		if proposed == nil {
			proposed = f.propose(t)
		}
		if proposed != nil {
			proposals[t.name], questions = proposed, append(questions, question{t, proposed.id})
		}
	}
	answered, err := p.askAll(questions)
	if err != nil {
		return nil, err
	}
	var again []question
	for _, q := range questions {
		if first := proposals[q.about.name]; first.otherwise != nil {
			if second := first.otherwise(answered[q.about.name]); second != nil {
				proposals[q.about.name], again = second, append(again, question{q.about, second.id})
			}
		}
	}
	answeredAgain, err := p.askAll(again)
	if err != nil {
		return nil, err
	}
	maps.Copy(answered, answeredAgain)
	var entries []catalog.Entry
	for _, t := range types {
		entry := catalog.Entry{Type: t.name, Token: t.sdk.token}
		if proposed := proposals[t.name]; proposed != nil && !answered[t.name].Crashes {
			proposed.conclude(&entry, answered[t.name])
			entry.CrashesIfAbsent = entry.Shown != "" && answered[t.name].CrashesIfAbsent
		}
		entry.Name.Global = saysGlobal.MatchString(t.sdk.documentationOf("name"))
		entry.Name.Reserved = slices.ContainsFunc(t.attributeNames(), softDeletes.MatchString)
		// A type with no tags is left on its record's word, so it does not matter whether its object outlives the delete.
		if t.attributes["skip_destroy"].Optional && t.attributes["tags"].Optional {
			entry.LeftWith = "skipDestroy"
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// proposeException tries the ID of a type whose forms are written by hand, and returns nil for any other. Such a type counts as shown only if the
// provider accepts that too.
func proposeException(t *terraformType) *proposal {
	forms := catalog.FormsByHand(t.name)
	if len(forms) == 0 {
		return nil
	}
	fixed := map[catalog.Part]string{
		"ACCOUNT": awsAccount, "REGION": awsRegion, "DOMAIN": "amazonaws.com", "REVISION": "1", "path": "/",
	}
	if strings.HasPrefix(t.name, "azurerm_") {
		fixed["ACCOUNT"] = azureUUID
	}
	parts := 0
	var value func(catalog.Part) string
	value = func(part catalog.Part) string {
		if part == "ARN" {
			return "arn:aws:" + strings.Replace(forms[0].Listed.Fill(value), ":", ":"+awsRegion+":"+awsAccount+":", 1)
		}
		parts++
		return cmp.Or(fixed[part], t.sample(parts))
	}
	return &proposal{id: forms[0].IDShapes()[0].Fill(value), conclude: func(entry *catalog.Entry, a answer) {
		if a.Request.Text != "" {
			entry.Shown = catalog.ByProvider
		}
	}}
}

func parseMapping(data []byte) (types []*terraformType, _ error) {
	var mapping struct {
		Provider struct {
			Resources map[string]map[string]attribute `json:"resources"`
		} `json:"provider"`
		Resources map[string]struct {
			Token string `json:"tok"`
		} `json:"resources"`
	}
	err := json.Unmarshal(data, &mapping)
	for _, name := range slices.Sorted(maps.Keys(mapping.Resources)) {
		types = append(types, &terraformType{name: name, token: mapping.Resources[name].Token, attributes: mapping.Provider.Resources[name]})
	}
	return types, err
}
