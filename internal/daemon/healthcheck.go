package daemon

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"time"
)

// CheckHealth returns nil if the plunged that was started with these options takes new runs.
func (o Options) CheckHealth(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	host, port, err := net.SplitHostPort(o.Listen)
	if err != nil {
		return err
	}
	url := "://" + net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port) + ReadyPath
	if o.TLSCert != "" {
		url = "s" + url
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http"+url, nil)
	if err != nil {
		return err
	}
	// The certificate is for the name by which jobs reach the daemon, not for this address, so it is not verified. The request
	// carries no token.
	response, err := (&http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}).RoundTrip(request)
	if err != nil {
		return fmt.Errorf("%s: %w", request.URL, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", request.URL, response.Status)
	}
	return nil
}
