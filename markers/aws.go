package markers

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
)

// MappingKey is the key under which a bridged provider's GetMapping serves its Terraform schema.
const MappingKey = "terraform"

// Usual is where a type's markers are when its provider's schema is not at hand to say.
// Every AWS service accepts the spelling that it writes.
var Usual = Placement{Property: "tags", ReservesPrefix: true}

// InFamily reports whether plunge marks the objects of a type's provider.
func InFamily(resourceType tokens.Type) bool { return strings.HasPrefix(string(resourceType), "aws:") }

// Catalog says which of one provider's types take markers.
type Catalog struct {
	placements map[tokens.Type]Placement
	unmarked   map[tokens.Type]string
}

// Lookup returns a type's placement, or else why it has none.
func (c *Catalog) Lookup(resourceType tokens.Type) (placement Placement, whyNot string) {
	if placement, ok := c.placements[resourceType]; ok {
		return placement, ""
	}
	return Placement{}, cmp.Or(c.unmarked[resourceType], "the provider's Terraform schema does not have the type")
}

// bridgeMapping is the part of a bridged provider's mapping that matters here.
type bridgeMapping struct {
	Provider struct {
		Resources map[string]struct {
			Tags *struct {
				Type     int  `json:"type"`
				Optional bool `json:"optional"`
				Required bool `json:"required"`
			} `json:"tags"`
		} `json:"resources"`
	} `json:"provider"`
	Resources map[string]struct {
		Token  tokens.Type `json:"tok"`
		Fields struct {
			Tags struct {
				Name string `json:"name"`
			} `json:"tags"`
		} `json:"fields"`
	} `json:"resources"`
}

const bridgeMapType = 6

// reservingServices begin the Terraform types whose tag values may not begin with "aws:".
var reservingServices = []string{"aws_iam_", "aws_db_", "aws_rds_", "aws_docdb", "aws_neptune", "aws_dms_"}

// ParseMapping reads the reply of the bridged AWS provider to GetMapping([MappingKey]).
func ParseMapping(data []byte) (*Catalog, error) {
	var mapping bridgeMapping
	if err := json.Unmarshal(data, &mapping); err != nil {
		return nil, fmt.Errorf("read the provider's mapping: %w", err)
	}
	if len(mapping.Resources) == 0 || len(mapping.Provider.Resources) == 0 {
		return nil, errors.New("the provider's mapping lists no types")
	}
	catalog := &Catalog{placements: map[tokens.Type]Placement{}, unmarked: map[tokens.Type]string{}}
	for terraformType, mapped := range mapping.Resources {
		schema, known := mapping.Provider.Resources[terraformType]
		switch tags := schema.Tags; {
		case !known:
		case tags == nil || !tags.Optional && !tags.Required:
			catalog.unmarked[mapped.Token] = "the type has no tags argument"
		case tags.Type != bridgeMapType:
			catalog.unmarked[mapped.Token] = "the type's tags are not a map"
		default:
			catalog.placements[mapped.Token] = Placement{
				Property: cmp.Or(mapped.Fields.Tags.Name, Usual.Property),
				ReservesPrefix: slices.ContainsFunc(reservingServices, func(service string) bool {
					return strings.HasPrefix(terraformType, service)
				}),
			}
		}
	}
	return catalog, nil
}
