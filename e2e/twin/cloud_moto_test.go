package twin

import (
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
)

// motoCloud is a mock of AWS of a side's own.
type motoCloud struct {
	side  *side
	url   string
	types []string
}

// onMoto is a setup in which the aws package is the real bridge over the real Terraform provider, with those Terraform
// types. Their tokens look like aws:index/snsTopic:SnsTopic. The default provider reaches the side's moto.
func onMoto(types ...string) func(*side) {
	return func(s *side) {
		for _, terraformType := range types {
			listed := slices.ContainsFunc(motoListers, func(l motoLister) bool { return slices.Contains(l.types, terraformType) })
			require.True(s.t, listed, "motoListers has no entry for %s, so its objects would not be compared", terraformType)
		}
		s.install(rig.Part(s.t, "bridge")+"/pulumi-resource-terraform-provider", "terraform-provider", "3.120.0")
		found, _ := filepath.Glob(rig.Part(s.t, "terraform-aws") + "/plugins/*/hashicorp/*/*/*/terraform-provider-*")
		require.Len(s.t, found, 1)
		// The bridge would leave the Terraform provider running, with or without plunge.
		tied := ""
		if setpriv, err := exec.LookPath("setpriv"); err == nil {
			tied = setpriv + " --pdeathsig KILL "
		}
		script := s.write("bin/terraform-provider-aws", "#!/bin/sh\nexec "+tied+found[0]+" \"$@\"\n")
		parameter := encode(s.t, obj{"local": obj{"path": script}, "includes": types})
		s.write("sdks/aws/aws-0.0.0.yaml", encode(s.t, obj{
			"packageDeclarationVersion": 1, "name": "terraform-provider", "version": "3.120.0",
			"parameterization": obj{"name": "aws", "version": "0.0.0", "value": base64.StdEncoding.EncodeToString([]byte(parameter))},
		}))
		m := motoCloud{side: s, url: rig.SteadyMoto(s.t), types: types}
		s.cloud = m
		s.useAWSAt(m.url)
	}
}

func (s *side) moto() motoCloud { return s.cloud.(motoCloud) }

func (m motoCloud) objects() (objects []object) {
	for _, lister := range motoListers {
		if slices.ContainsFunc(lister.types, func(t string) bool { return slices.Contains(m.types, t) }) {
			objects = append(objects, lister.list(m)...)
		}
	}
	return objects
}

// post makes one call. moto routes by the signature's scope, and checks no more of it.
func (m motoCloud) post(service, body string, header http.Header) string {
	t := m.side.t
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, m.url, strings.NewReader(body))
	require.NoError(t, err)
	request.Header = header
	header.Set("Authorization", fmt.Sprintf("AWS4-HMAC-SHA256 Credential=test/20260101/%s/%s/aws4_request, SignedHeaders=host, Signature=0", region, service))
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s: %s", body, reply)
	return string(reply)
}

// call makes a call of one of AWS's JSON APIs, such as call("logs", "Logs_20140328.DescribeLogGroups", obj{}).
func (m motoCloud) call(service, target string, request obj) obj {
	m.side.t.Helper()
	reply := m.post(service, encode(m.side.t, request), http.Header{"Content-Type": {"application/x-amz-json-1.1"}, "X-Amz-Target": {target}})
	if reply == "" {
		return nil
	}
	return parse[obj](m.side.t, reply)
}

var queryVersions = map[string]string{"ec2": "2016-11-15", "iam": "2010-05-08", "sns": "2010-03-31"}

// query makes a call of one of AWS's XML APIs, such as query("ec2", "DeleteVpc", "VpcId", id).
func (m motoCloud) query(service, action string, keysAndValues ...string) element {
	m.side.t.Helper()
	form := url.Values{"Action": {action}, "Version": {queryVersions[service]}}
	for pair := range slices.Chunk(keysAndValues, 2) {
		form.Set(pair[0], pair[1])
	}
	var reply element
	body := m.post(service, form.Encode(), http.Header{"Content-Type": {"application/x-www-form-urlencoded"}})
	require.NoError(m.side.t, xml.Unmarshal([]byte(body), &reply), "%s", body)
	return reply
}

// element is part of an XML reply.
type element struct {
	XMLName  xml.Name
	Text     string    `xml:",chardata"`
	Children []element `xml:",any"`
}

// at returns an empty element for a path that leads nowhere.
func (e element) at(path ...string) element {
	for _, name := range path {
		i := slices.IndexFunc(e.Children, func(child element) bool { return child.XMLName.Local == name })
		if i < 0 {
			return element{}
		}
		e = e.Children[i]
	}
	return e
}

func (e element) text(path ...string) string { return strings.TrimSpace(e.at(path...).Text) }

// fields has the text of those children.
func (e element) fields(names ...string) obj {
	fields := obj{}
	for _, name := range names {
		fields[name] = e.text(name)
	}
	return fields
}

// each has the text at a path of each child.
func (e element) each(path ...string) (texts set) {
	for _, child := range e.Children {
		texts = append(texts, child.text(path...))
	}
	return texts
}

// pairs reads a list of keys and values.
func (e element) pairs(key, value string) map[string]string {
	pairs := map[string]string{}
	for _, child := range e.Children {
		pairs[child.text(key)] = child.text(value)
	}
	return pairs
}
