// Command catalogen builds the generated part of package catalog. It reads the providers' SDKs for the identifier that each type is said
// to have, and then has the real Terraform providers read such IDs from a stand-in cloud on loopback, to see that they accept them.
//
// It gets what it needs through e2e/rig/get. With -check it changes nothing, and fails if the file is out of date.
package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/internal/catalog"
)

func main() {
	write := flag.String("write", "", "write the catalog to this `file`")
	check := flag.String("check", "", "fail unless this `file` has the catalog")
	answers := flag.String("answers", "", "keep the providers' answers in this `folder`, and reuse them, for quick runs while you change the generator")
	flag.Parse()
	if err := run(*write, *check, *answers); err != nil {
		fmt.Fprintln(os.Stderr, "catalogen:", err)
		os.Exit(1)
	}
}

func run(write, check, answers string) error {
	if (write == "") == (check == "") {
		return errors.New("give either -write or -check")
	}
	built, err := build(answers)
	if err != nil {
		return err
	}
	if write != "" {
		return os.WriteFile(write, built, 0o644)
	}
	present, err := os.ReadFile(check)
	if err != nil || bytes.Equal(present, built) {
		return err
	}
	for line := range bytes.Lines(built) {
		if !bytes.Contains(present, line) {
			fmt.Fprintf(os.Stderr, "the file lacks: %s", line)
		}
	}
	return fmt.Errorf("%s is out of date; run: go generate ./internal/catalog", check)
}

// build returns the catalog, with one line of JSON for each type.
func build(answers string) ([]byte, error) {
	folders, err := rigParts("sdks", "cfn-lint", "bridge", "terraform-aws", "terraform-azurerm", "terraform-google")
	if err != nil {
		return nil, err
	}
	modules := filepath.Join(folders["sdks"], "node_modules")
	aws, err := readAWSReference(modules, folders["cfn-lint"])
	if err != nil {
		return nil, err
	}
	var entries []catalog.Entry
	for _, family := range []bridgedFamily{
		{pkg: "aws", terraform: "aws", config: awsConfig, propose: aws.propose},
		{pkg: "azure", terraform: "azurerm", config: azureConfig, propose: proposeForAzure},
		{pkg: "gcp", terraform: "google", config: googleConfig, propose: proposeForGoogle},
	} {
		fmt.Fprintf(os.Stderr, "asking the %s provider\n", family.terraform)
		found, err := family.entries(modules, folders, answers)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", family.pkg, err)
		}
		entries = append(entries, found...)
	}
	awsNative, awsErr := aws.nativeEntries(modules)
	azureNative, azureErr := azureNativeEntries(modules, entries)
	entries = slices.Concat(entries, awsNative, azureNative)
	slices.SortFunc(entries, func(a, b catalog.Entry) int { return cmp.Compare(a.Type, b.Type) })
	var text bytes.Buffer
	errs := []error{awsErr, azureErr}
	for _, entry := range entries {
		errs = append(errs, json.NewEncoder(&text).Encode(entry))
	}
	return text.Bytes(), errors.Join(errs...)
}

// rigParts installs parts of the test rig, unless its cache has them, and returns the folder of each.
func rigParts(names ...string) (map[string]string, error) {
	_, thisFile, _, _ := runtime.Caller(0)
	get := exec.Command(filepath.Join(filepath.Dir(thisFile), "../rig/get"), names...)
	get.Stderr = os.Stderr
	output, err := get.Output()
	if err != nil {
		return nil, fmt.Errorf("get the providers and their SDKs: %w", err)
	}
	folders := map[string]string{}
	for i, folder := range strings.Split(strings.TrimSpace(string(output)), "\n") {
		folders[names[i]] = folder
	}
	return folders, nil
}
