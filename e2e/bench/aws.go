//go:build linux

package main

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// This file gives a machine the real AWS provider, which is Pulumi's bridge over Terraform's provider, and moto as its cloud.

const bridgePlugin, bridgeVersion = "terraform-provider", "3.120.0"

// awsObjects is a program with that many objects, of four types that are quick to create.
func awsObjects(count int) program {
	kinds := []struct{ token, properties string }{
		{"snsTopic:SnsTopic", "displayName: topic-%d"},
		{"cloudwatchLogGroup:CloudwatchLogGroup", "name: logs-%d"},
		{"ssmParameter:SsmParameter", "type: String, insecureValue: value-%d"},
		{"vpc:Vpc", "cidrBlock: 10.%d.0.0/16"},
	}
	return func(edition int) map[string]string {
		var text strings.Builder
		text.WriteString("name: shop\nruntime: yaml\nresources:\n")
		for i := range count {
			kind, number := kinds[i%len(kinds)], i
			if i == 0 {
				number = edition
			}
			fmt.Fprintf(&text, "  r%d:\n    type: aws:index/%s\n    properties: {%s}\n", i, kind.token, fmt.Sprintf(kind.properties, number))
		}
		return map[string]string{"project/Pulumi.yaml": text.String()}
	}
}

// useRealAWS makes the project's package aws the real provider, and starts a moto of the machine's own.
func (m *machine) useRealAWS() error {
	bridge, bridgeErr := rigPart("bridge")
	terraform, terraformErr := rigPart("terraform-aws")
	if err := errors.Join(bridgeErr, terraformErr); err != nil {
		return err
	}
	providers, _ := filepath.Glob(terraform + "/plugins/*/hashicorp/*/*/*/terraform-provider-*")
	if len(providers) != 1 {
		return fmt.Errorf("%s has %d providers, and should have one", terraform, len(providers))
	}
	const script = "bin/terraform-provider-aws"
	parameter := fmt.Appendf(nil, `{"local":{"path":%q},"includes":["aws_sns_topic","aws_cloudwatch_log_group","aws_ssm_parameter","aws_vpc"]}`, m.path(script))
	return errors.Join(
		m.install("resource-"+bridgePlugin+"-v"+bridgeVersion, filepath.Join(bridge, "pulumi-resource-"+bridgePlugin), "pulumi-resource-"+bridgePlugin),
		m.write(map[string]string{
			// The bridge would leave Terraform's provider running, with or without plunge.
			script: "#!/bin/sh\nexec setpriv --pdeathsig KILL " + providers[0] + " \"$@\"\n",
			"project/sdks/aws/aws-0.0.0.yaml": fmt.Sprintf("packageDeclarationVersion: 1\nname: %s\nversion: %s\nparameterization:\n  name: aws\n  version: 0.0.0\n  value: %s\n",
				bridgePlugin, bridgeVersion, base64.StdEncoding.EncodeToString(parameter)),
		}),
		m.startMoto(),
	)
}

var motoAddress = regexp.MustCompile(`Running on (http://127\.0\.0\.1:\d+)`)

func (m *machine) startMoto() error {
	dir, err := rigPart("moto")
	if err != nil {
		return err
	}
	moto := exec.Command(filepath.Join(dir, "bin/moto_server"), "--host", "127.0.0.1", "--port", "0")
	log, err := moto.StderrPipe()
	if err := errors.Join(err, moto.Start()); err != nil {
		return err
	}
	m.moto = moto
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if address := motoAddress.FindStringSubmatch(lines.Text()); address != nil {
			m.env = append(m.env, "AWS_ENDPOINT_URL="+address[1])
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return nil
		}
	}
	return errors.New("moto ended without naming its address")
}

// install puts an executable among the machine's plugins.
func (m *machine) install(folder, executable, name string) error {
	dir := m.path(".pulumi/plugins/" + folder)
	return errors.Join(os.MkdirAll(dir, 0o700), os.Symlink(executable, filepath.Join(dir, name)))
}
