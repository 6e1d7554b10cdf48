package rig

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"
)

// This file lets a [Proxy] stand before PostgreSQL, with the faults that are written for HTTP. What a client sends before it waits
// for an answer counts as one request, whose method follows from its SQL. A fault's status becomes the server's nearest error.
// The proxy has no TLS.

// These are the types of the protocol's messages that the proxy looks at.
const (
	queryMessage, parseMessage, syncMessage = 'Q', 'P', 'S'
	authenticationMessage, readyMessage     = 'R', 'Z'
)

// relayPostgres passes connections on to a server until the test ends, and returns the address that it listens at.
func (p *Proxy) relayPostgres(t testing.TB, address string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer client.Close()
				if server, err := net.Dial("tcp", address); err == nil {
					defer server.Close()
					p.relayConnection(client, server)
				}
			}()
		}
	}()
	return listener.Addr().String()
}

func (p *Proxy) relayConnection(client, server net.Conn) {
	for err := relayLogin(client, server); err == nil; {
		var request [][]byte
		if request, err = readUntil(client, queryMessage, syncMessage); err == nil {
			err = p.relayRequest(request, client, server)
		}
	}
}

// relayLogin passes messages on, each side in its turn, until the server is ready for a request.
func relayLogin(client, server net.Conn) error {
	const tlsRequest = "\x00\x00\x00\x08\x04\xd2\x16\x2f"
	first, err := readMessage(client, 0)
	if string(first) == tlsRequest {
		_, _ = io.WriteString(client, "N")
		first, err = readMessage(client, 0)
	}
	for toServer := first; err == nil; {
		_, _ = server.Write(toServer)
		answer, readErr := readUntil(server, authenticationMessage, readyMessage)
		if _, _ = client.Write(slices.Concat(answer...)); readErr != nil {
			return readErr
		}
		last := answer[len(answer)-1]
		if last[0] == readyMessage {
			return nil
		}
		toServer = nil
		if step := binary.BigEndian.Uint32(last[5:]); step == pgproto3.AuthTypeSASL || step == pgproto3.AuthTypeSASLContinue {
			toServer, err = readMessage(client, 1)
		}
	}
	return err
}

// relayRequest has the proxy's fault handle one request. An error ends the connection.
func (p *Proxy) relayRequest(request [][]byte, client, server net.Conn) (err error) {
	answer := httptest.NewRecorder()
	defer func() {
		if reason := recover(); reason != nil {
			if err, _ = reason.(error); !errors.Is(err, http.ErrAbortHandler) {
				panic(reason)
			}
		}
		_, _ = client.Write(inPostgresTerms(answer))
	}()
	p.serve(answer, &http.Request{Method: methodOf(request), URL: &url.URL{}}, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = server.Write(slices.Concat(request...))
		var messages [][]byte
		messages, err = readUntil(server, readyMessage)
		_, _ = w.Write(slices.Concat(messages...))
	}))
	return err
}

func methodOf(request [][]byte) string {
	for _, message := range request {
		switch has := func(words string) bool { return bytes.Contains(message, []byte(words)) }; {
		case message[0] != parseMessage && message[0] != queryMessage:
		case has("DELETE FROM "):
			return http.MethodDelete
		case has("INSERT INTO "), has("UPDATE "), has("CREATE "):
			return http.MethodPut
		}
	}
	return http.MethodGet
}

// inPostgresTerms returns the bytes for the client: the server's own, or an error in place of a fault's status.
func inPostgresTerms(answer *httptest.ResponseRecorder) []byte {
	const serializationFailure, ioError = "40001", "58030"
	failure := pgproto3.ErrorResponse{Severity: "ERROR", Code: ioError, Message: "from the proxy"}
	switch answer.Code {
	case http.StatusOK:
		return answer.Body.Bytes()
	case http.StatusTooManyRequests:
		failure.Code = serializationFailure
	}
	// Only a message of a gigabyte fails to be encoded.
	encoded, _ := failure.Encode(nil)
	encoded, _ = (&pgproto3.ReadyForQuery{TxStatus: 'I'}).Encode(encoded)
	return encoded
}

// readUntil reads messages, up to and including the first of one of those types. With an error it returns those that came before.
func readUntil(from io.Reader, types ...byte) (messages [][]byte, _ error) {
	for {
		message, err := readMessage(from, 1)
		if err != nil {
			return messages, err
		}
		if messages = append(messages, message); slices.Contains(types, message[0]) {
			return messages, nil
		}
	}
}

// readMessage reads one whole message. typeBytes is 1, or 0 for a connection's first message, which has no type before its length.
func readMessage(from io.Reader, typeBytes int) ([]byte, error) {
	header := make([]byte, typeBytes+4)
	if _, err := io.ReadFull(from, header); err != nil {
		return nil, err
	}
	body := make([]byte, binary.BigEndian.Uint32(header[typeBytes:])-4)
	_, err := io.ReadFull(from, body)
	return append(header, body...), err
}
