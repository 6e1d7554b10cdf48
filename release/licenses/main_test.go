package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

const gplNotice = `This program is free software: you can redistribute it and/or modify it under the terms of the GNU General Public License
as published by the Free Software Foundation, either version 3 of the License, or (at your option) any later version.`

func TestOnlyAKnownAndAllowedLicencePasses(t *testing.T) {
	apache, err := os.ReadFile("../../LICENSE")
	require.NoError(t, err)
	describeOne := func(files map[string]string) (string, error) {
		root := t.TempDir()
		require.NoError(t, os.Mkdir(filepath.Join(root, "inner"), 0o700))
		for name, body := range files {
			require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(body), 0o600))
		}
		return describe([]*component{{name: "example.com/a v1.0.0", root: root, folders: map[string]bool{root: true, root + "/inner": true}}})
	}

	text, err := describeOne(map[string]string{"LICENSE.txt": string(apache), "inner/NOTICE": "Made by Ana.", "license.go": "package a"})
	require.NoError(t, err)
	require.Contains(t, text, "\nexample.com/a v1.0.0 (Apache-2.0)\n")
	require.Contains(t, text, "TERMS AND CONDITIONS FOR USE")
	require.Contains(t, text, "--- inner/NOTICE\n\nMade by Ana.\n")
	require.NotContains(t, text, "package a")

	_, err = describeOne(map[string]string{"LICENSE": "All rights reserved."})
	require.ErrorContains(t, err, "example.com/a v1.0.0: it has no licence")
	_, err = describeOne(map[string]string{"LICENSE": string(apache), "inner/COPYING": gplNotice})
	require.ErrorContains(t, err, "its licence GPL-3.0")
}
