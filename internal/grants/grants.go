// Package grants reads plunged's file of grants, and finds the one for a job's token. A grant gives the jobs that present a token,
// or an OIDC token with certain claims, one level of access to some stacks.
//
// The package must not know what a level allows, which package access says, or how a job connects.
package grants

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/plunge-iac/plunge/internal/access"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/storeurl"
	"github.com/plunge-iac/plunge/internal/textfile"
)

// Grant is one entry of the file, once it has been checked.
type Grant struct {
	// Rights have the grant's name as their identity.
	Rights access.Rights
	// Stores, unless it is empty, has the only ones of plunged's stores that the grant is for.
	Stores []storeurl.URL
	// Token is the secret that a job presents. If it is empty, the job presents an OIDC token that matches OIDC.
	Token string
	OIDC  *OIDC
}

// AllowsStore reports whether the grant is for a store.
func (g Grant) AllowsStore(store storeurl.URL) bool {
	return len(g.Stores) == 0 || slices.ContainsFunc(g.Stores, func(own storeurl.URL) bool { return own.Place() == store.Place() })
}

// entry is a grant as the file has it.
type entry struct {
	Name      string   `json:"name"`
	Level     string   `json:"level"`
	Stacks    []string `json:"stacks"`
	Outputs   []string `json:"outputs"`
	Stores    []string `json:"stores"`
	TokenFile string   `json:"tokenFile"`
	OIDC      *OIDC    `json:"oidc"`
}

// Load reads a file of grants. A path in it is relative to the file's folder. served are plunged's stores.
func Load(path string, served []storeurl.URL) ([]Grant, error) {
	var file struct {
		Grants []entry `json:"grants"`
	}
	body, err := textfile.Read(path)
	if err == nil {
		// A misspelt key must not be passed over, since it may have been meant to narrow a grant.
		err = yaml.UnmarshalStrict(body, &file)
	}
	if err == nil && len(file.Grants) == 0 {
		err = errors.New("it has no grant under `grants`")
	}
	dir, dirErr := filepath.Abs(filepath.Dir(path))
	if err := cmp.Or(err, dirErr); err != nil {
		return nil, fmt.Errorf("read the grants in %s: %w", path, err)
	}
	var all []Grant
	for i, written := range file.Grants {
		grant, err := written.check(dir, served)
		if err == nil && slices.ContainsFunc(all, func(other Grant) bool { return other.Rights.Identity == grant.Rights.Identity }) {
			err = errors.New("another grant has that name")
		}
		if err == nil && grant.Token != "" && slices.ContainsFunc(all, func(other Grant) bool { return other.Token == grant.Token }) {
			err = errors.New("another grant has the same token; give each its own")
		}
		if err != nil {
			return nil, fmt.Errorf("grant %d (%q) in %s: %w", i+1, written.Name, path, err)
		}
		all = append(all, grant)
	}
	return all, nil
}

var validName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,100}$`)

func (e entry) check(dir string, served []storeurl.URL) (grant Grant, err error) {
	if !validName.MatchString(e.Name) {
		return grant, errors.New("give it a `name` of letters, digits, '-', '_' or '.', by which the logs will show it")
	}
	if len(e.Stacks) == 0 {
		return grant, errors.New("list its `stacks`, as in [shop/prod], or ['*/*'] for all")
	}
	grant = Grant{Rights: access.Rights{Identity: e.Name}, OIDC: e.OIDC}
	var levelErr, stacksErr, outputsErr error
	grant.Rights.Level, levelErr = access.ParseLevel(e.Level)
	grant.Rights.Stacks, stacksErr = access.ParseStacks(e.Stacks)
	grant.Rights.Outputs, outputsErr = access.ParseStacks(e.Outputs)
	if err := cmp.Or(levelErr, stacksErr, outputsErr); err != nil {
		return grant, err
	}
	if e.Stores != nil && len(e.Stores) == 0 {
		return grant, errors.New("its `stores` is empty; list some, or leave that out for all of plunged's")
	}
	for _, text := range e.Stores {
		i := slices.IndexFunc(served, func(store storeurl.URL) bool { return storeurl.IsPlunge(text) && store.Matches(text, dir) })
		if i < 0 {
			return grant, fmt.Errorf("%s is not one of the stores in --backend and --other-backend", storeurl.Redact(text))
		}
		grant.Stores = append(grant.Stores, served[i])
	}
	switch {
	case (e.TokenFile == "") == (e.OIDC == nil):
		return grant, errors.New("give it either a `tokenFile` or `oidc`")
	case e.OIDC != nil:
		return grant, e.OIDC.check()
	case !filepath.IsAbs(e.TokenFile):
		e.TokenFile = filepath.Join(dir, e.TokenFile)
	}
	grant.Token, err = link.ReadToken("", e.TokenFile)
	return grant, err
}
