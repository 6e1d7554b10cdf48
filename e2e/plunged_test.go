package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// This file starts a plunged for a world, and reads its log and its metrics.

const plungedToken = "a-token-for-the-tests"

type plunged struct {
	*process
	address string
}

// logLine has the fields of all the kinds of line.
type logLine struct {
	Time, Level, Msg, Address     string
	Stack, Operation, URN, Result string
	Name                          string
	Subjects                      []string
}

// elsewhereWith is a machine that has nothing of the world's but those variables.
func (w *world) elsewhereWith(settings ...string) *world {
	other := *w
	other.env, other.dir = map[string]string{}, "/"
	return other.with(settings...)
}

// plunged serves the world's store, on a port of its own choice. The settings come before those.
func (w *world) plunged(settings ...string) plunged {
	return listening(w.elsewhereWith("PLUNGE_LISTEN=127.0.0.1:0", "PLUNGE_BACKEND_URL=plunge+file://"+w.store, "PLUNGE_TOKEN="+plungedToken).
		with(settings...).spawn(binary("plunged")))
}

func listening(p *process) plunged {
	d := plunged{process: p}
	// The log of a test that passes is of no interest.
	p.t.Cleanup(func() {
		if !p.t.Failed() && p.cmd.ProcessState == nil {
			p.signal(syscall.SIGTERM)
			p.wait().exits(0)
		}
	})
	d.await(`"listening"`)
	d.address = d.lines("listening")[0].Address
	return d
}

// through is the world as a job that knows the daemon, and no store.
func (w *world) through(d plunged) *world {
	return w.with("PLUNGE_BACKEND_URL", "PULUMI_PROVIDER_PROXY="+d.address, "PLUNGE_TOKEN="+plungedToken)
}

// lines fails the test if any line of the log is not JSON.
func (d plunged) lines(msg string) (found []logLine) {
	for text := range strings.Lines(d.stderr.String()) {
		if !strings.HasSuffix(text, "\n") {
			break
		}
		line := parse[logLine](d.t, text)
		if require.NotEmpty(d.t, line.Time); line.Msg == msg {
			found = append(found, line)
		}
	}
	return found
}

// settle waits until every run that has started has ended.
func (d plunged) settle() {
	eventually(d.t, "the end of every run", func() bool { return len(d.lines("run ended")) >= len(d.lines("run started")) })
}

// changes lists, sorted, those to queues and to whole stacks.
func (d plunged) changes() (changes []string) {
	d.settle()
	for _, line := range d.lines("change") {
		if _, name, isQueue := strings.Cut(line.URN, queue+"::"); isQueue || line.URN == "" {
			changes = append(changes, strings.Join(strings.Fields(line.Stack+" "+line.Operation+" "+name+" "+line.Result), " "))
		}
	}
	return slices.Sorted(slices.Values(changes))
}

func (d plunged) get(path, token string) (status int, body string) {
	request, err := http.NewRequestWithContext(d.t.Context(), http.MethodGet, "http://"+d.address+path, nil)
	require.NoError(d.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	require.NoError(d.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(d.t, err)
	return response.StatusCode, string(text)
}

func (d plunged) metric(series string) float64 {
	_, body := d.get("/metrics", plungedToken)
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (.*)$`).FindStringSubmatch(body)
	require.NotNil(d.t, match, "%s is not in:\n%s", series, body)
	value, err := strconv.ParseFloat(match[1], 64)
	require.NoError(d.t, err)
	return value
}

// selfSigned returns a certificate for an IP address, and its key.
func selfSigned(t *testing.T, ip string) (certificate, key string) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.ParseIP(ip)}}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	encoded, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
}
