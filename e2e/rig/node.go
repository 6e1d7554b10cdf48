package rig

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// Node is an installation of Pulumi that runs programs, dynamic providers and policy packs written in JavaScript.
type Node struct {
	// Bin goes first on PATH. It has the CLI, the language host, the dynamic provider and node.
	Bin string
	// Modules is the value for NODE_PATH. It has @pulumi/pulumi and @pulumi/policy.
	Modules string
}

// InstallNode lays the files out as Pulumi's own archive does, with the plugins beside the CLI.
func InstallNode(t testing.TB) Node {
	t.Helper()
	return InstallNodeWith(t, Part(t, "pulumi"))
}

// InstallNodeWith is [InstallNode] for the CLI in that folder of the rig.
func InstallNodeWith(t testing.TB, cli string) Node {
	t.Helper()
	node := Program(t, "node")
	modules := filepath.Join(Part(t, "node"), "node_modules")
	// The CLI looks beside its own file, past any symbolic link. So it gets a hard link, on the same file system.
	bin, err := os.MkdirTemp(filepath.Dir(cli), "node-installation-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(bin) })
	if err := os.Link(filepath.Join(cli, "pulumi"), filepath.Join(bin, "pulumi")); err != nil {
		t.Fatal(err)
	}
	_, thisFile, _, _ := runtime.Caller(0)
	for _, program := range []string{
		node,
		filepath.Join(filepath.Dir(thisFile), "nodehost", "pulumi-language-nodejs"),
		filepath.Join(modules, "@pulumi", "pulumi", "pulumi-resource-pulumi-nodejs"),
	} {
		if err := os.Symlink(program, filepath.Join(bin, filepath.Base(program))); err != nil {
			t.Fatal(err)
		}
	}
	return Node{Bin: bin, Modules: modules}
}
