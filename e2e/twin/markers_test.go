package twin

import (
	"encoding/xml"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These scenarios are about the types on which a marker would do harm.

const filesBucket = "/files"

func init() {
	motoListers = append(motoListers, motoLister{[]string{"aws_s3_object"}, listFiles})
}

// s3 makes one call of S3's API.
func (m motoCloud) s3(method, path, body string) []byte {
	t := m.side.t
	request, err := http.NewRequestWithContext(t.Context(), method, m.url+path, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/"+region+"/s3/aws4_request, SignedHeaders=host, Signature=0")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s", reply)
	return reply
}

func listFiles(m motoCloud) (objects []object) {
	var listing struct{ Contents []struct{ Key string } }
	require.NoError(m.side.t, xml.Unmarshal(m.s3(http.MethodGet, filesBucket, ""), &listing))
	for _, file := range listing.Contents {
		content := m.s3(http.MethodGet, filesBucket+"/"+file.Key, "")
		objects = append(objects, object{kind: "file", id: filesBucket[1:] + "/" + file.Key, fields: obj{"content": string(content)}})
	}
	return objects
}

func TestSharedObjectsOnTheRealAWSProvider(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, onMoto("aws_vpc", "aws_default_vpc", "aws_vpc_peering_connection", "aws_vpc_peering_connection_accepter", "aws_s3_object"),
		func(s *side) { s.moto().s3(http.MethodPut, filesBucket, "") })
	shared := res("aws:index/defaultVpc:DefaultVpc")
	program := obj{
		"shared":  shared,
		"network": res("aws:index/vpc:Vpc", obj{"cidrBlock": "10.0.0.0/16"}),
		"peering": res("aws:index/vpcPeeringConnection:VpcPeeringConnection", obj{"vpcId": "${network.id}", "peerVpcId": "${shared.id}"}),
		"accepter": res("aws:index/vpcPeeringConnectionAccepter:VpcPeeringConnectionAccepter",
			obj{"vpcPeeringConnectionId": "${peering.id}", "autoAccept": true}),
		"file": res("aws:index/s3Object:S3Object", obj{"bucket": filesBucket[1:], "key": "file", "content": "first"}, obj{"ignoreChanges": []string{"content"}}),
	}
	tw.program(program)
	tw.up(noNextPreview)

	tw.prepare("stack", "init", "other", "--no-select")
	tw.program(obj{"shared": shared})
	tw.up("--stack", "other", noNextPreview)

	tw.program(program)
	tw.outside(func(s *side) { s.moto().s3(http.MethodPut, filesBucket+"/file", "uploaded") })
	preview := tw.onPlunge("preview", "--diff", "--expect-no-changes")
	assert.Zero(t, preview.code, preview.all())
	tw.destroy(noNextPreview)
}
