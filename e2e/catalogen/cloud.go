package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// standInCloud is an HTTPS proxy on loopback that passes nothing on. It answers in the name of every host, and keeps the requests.
type standInCloud struct {
	proxy, hosts *httptest.Server
	// authority is the certificate, in PEM, that a provider has to trust.
	authority []byte
	// saysAbsent chooses between answering that the object does not exist, and with an error that no provider knows.
	saysAbsent atomic.Bool

	mu       sync.Mutex
	requests []request
}

// request is what a provider has asked the cloud.
type request struct {
	Host, Path string
	// Text has the URL and the body.
	Text string
	// Service is the one for which an AWS request is signed.
	Service string
}

func startCloud() (*standInCloud, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	root := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "catalogen"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	signed, err := x509.CreateCertificate(rand.Reader, root, root, &key.PublicKey, key)
	if err != nil {
		return nil, err
	}
	c := &standInCloud{authority: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})}
	c.hosts = httptest.NewUnstartedServer(http.HandlerFunc(c.answer))
	c.hosts.Config.ErrorLog = log.New(io.Discard, "", 0)
	c.hosts.TLS = &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		leaf := &x509.Certificate{SerialNumber: big.NewInt(2), DNSNames: []string{hello.ServerName}, NotBefore: root.NotBefore, NotAfter: root.NotAfter}
		signed, err := x509.CreateCertificate(rand.Reader, leaf, root, &key.PublicKey, key)
		return &tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key}, err
	}}
	c.hosts.StartTLS()
	c.proxy = httptest.NewServer(http.HandlerFunc(c.tunnel))
	return c, nil
}

func (c *standInCloud) close() {
	c.hosts.CloseClientConnections()
	c.hosts.Close()
	c.proxy.Close()
}

// tunnel joins a CONNECT for any host to the stand-in's own server.
func (c *standInCloud) tunnel(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodConnect {
		c.answer(w, r)
		return
	}
	server, err := net.Dial("tcp", c.hosts.Listener.Addr().String())
	if err != nil {
		return
	}
	defer server.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(server, client) }()
	_, _ = io.Copy(client, server)
}

var signedFor = regexp.MustCompile(`Credential=[^/]*/\d+/(?:[^/]*/)?([^/]+)/aws4_request`)

// azureClaims are those of the token that the stand-in gives to whoever signs in.
const azureClaims = `{"oid":"` + azureUUID + `","tid":"` + azureUUID + `","appid":"` + azureUUID + `"}`

func (c *standInCloud) answer(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	asked := request{Host: r.Host, Path: r.URL.Path, Text: r.Host + r.URL.RequestURI() + " " + string(body), Service: firstGroup(signedFor, r.Header.Get("Authorization"))}
	c.mu.Lock()
	c.requests = append(c.requests, asked)
	c.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	status, code := http.StatusBadRequest, "StandIn"
	if c.saysAbsent.Load() {
		status, code = http.StatusNotFound, "ResourceNotFoundException"
	}
	switch {
	case strings.HasSuffix(r.URL.Path, "/oauth2/v2.0/token"):
		fmt.Fprintf(w, `{"access_token":"e30.%s.e30","token_type":"Bearer","expires_in":86400}`, base64.RawURLEncoding.EncodeToString([]byte(azureClaims)))
	case strings.Contains(asked.Text, "Action=GetCallerIdentity"):
		fmt.Fprintf(w, `<R><GetCallerIdentityResult><Account>%[1]s</Account><Arn>arn:aws:iam::%[1]s:root</Arn></GetCallerIdentityResult></R>`, awsAccount)
	case strings.HasSuffix(r.URL.Path, "/userinfo"):
		fmt.Fprint(w, `{"email":"catalogen@example.com"}`)
	case asked.Service != "" && strings.Contains(r.Header.Get("Content-Type"), "form"):
		w.WriteHeader(status)
		fmt.Fprintf(w, `<Response><Error><Code>%[1]s</Code></Error><Errors><Error><Code>%[1]s</Code></Error></Errors></Response>`, code)
	case asked.Service != "":
		w.Header().Set("X-Amzn-Errortype", code)
		w.WriteHeader(status)
	default:
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"error":{"message":%q}}`, code)
	}
}

// firstWith returns the first request that has any of the texts in it, or the zero value.
func (c *standInCloud) firstWith(texts ...string) request {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, asked := range c.requests {
		for _, text := range texts {
			if strings.Contains(asked.Text, text) {
				return asked
			}
		}
	}
	return request{}
}
