// Command provider is the simulated cloud's Pulumi plugin, which the tests install under the names of several providers.
package main

import "github.com/plunge-iac/plunge/e2e/simcloud/plugin"

func main() { plugin.Main() }
