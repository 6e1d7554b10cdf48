package twin

import (
	"encoding/xml"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/e2e/sandbox"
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
		sandbox.BridgeAWS(s.t, s.home, s.dir, types...)
		m := motoCloud{side: s, url: rig.SteadyMoto(s.t), types: types}
		s.cloud = m
		sandbox.UseAWSAt(s.env, m.url)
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

// call makes a call of one of AWS's JSON APIs, such as call("logs", "Logs_20140328.DescribeLogGroups", obj{}).
func (m motoCloud) call(service, target string, request obj) obj {
	m.side.t.Helper()
	return rig.CallMoto(m.side.t, m.url, service, target, request)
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
	body := rig.PostToMoto(m.side.t, m.url, service, form.Encode(), http.Header{"Content-Type": {"application/x-www-form-urlencoded"}})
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
