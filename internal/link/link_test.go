package link

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"math"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/limits"
)

const echo Method[any, any] = "echo"

// connected returns the job's end of a link whose host echoes, and keeps each tunnel open until the job closes it.
func connected(t *testing.T) *Link {
	jobConn, hostConn := net.Pipe()
	job, err := New(jobConn, true)
	require.NoError(t, err)
	host, err := New(hostConn, false)
	require.NoError(t, err)
	t.Cleanup(func() { _ = job.Close() })
	echo.HandleTunnel(host, func(_ context.Context, value any) (any, func(net.Conn), error) {
		if value == "panic" {
			panic("out of range")
		}
		if value == "unread" {
			return value, func(net.Conn) { <-t.Context().Done() }, nil
		}
		return value, func(stream net.Conn) {
			_, _ = io.Copy(io.Discard, stream)
			_ = stream.Close()
		}, nil
	})
	go host.Serve(t.Context())
	return job
}

func TestATunnelCarriesBytesWithinAProcessOrNot(t *testing.T) {
	const relay, dial = Method[None, None]("relay"), Method[None, None]("dial")
	for name, pipe := range map[string]func() (a, b io.ReadWriteCloser){
		"within": Pipe, "apart": func() (a, b io.ReadWriteCloser) { return net.Pipe() },
	} {
		jobConn, hostConn := pipe()
		job, err := New(jobConn, true)
		require.NoError(t, err)
		host, err := New(hostConn, false)
		require.NoError(t, err)
		engine, toHost := net.Pipe()
		provider, fromHost := net.Pipe()
		HandleDial(dial, job, func(context.Context, None) (net.Conn, error) { return fromHost, nil })
		relay.HandleTunnel(host, func(ctx context.Context, _ None) (None, func(net.Conn), error) {
			_, onward, err := dial.Tunnel(ctx, host, None{})
			return None{}, func(conn net.Conn) { Splice(conn, onward) }, err
		})
		go job.Serve(t.Context())
		go host.Serve(t.Context())
		go relay.Carry(t.Context(), job, None{}, toHost)
		go func() {
			_, _ = io.WriteString(engine, "create")
			_ = engine.Close()
		}()
		got, err := io.ReadAll(provider)
		require.NoError(t, err, name)
		require.Equal(t, "create", string(got), name)

		// A call that fails closes what it was to carry.
		engine, toHost = net.Pipe()
		Method[None, None]("later").Carry(t.Context(), job, None{}, toHost)
		_, err = engine.Read(make([]byte, 1))
		require.ErrorIs(t, err, io.EOF, name)
		require.NoError(t, job.Close())
	}
}

func TestACallThatGoesWrongLeavesTheLinkWorking(t *testing.T) {
	job := connected(t)
	_, err := echo.Call(t.Context(), job, "panic")
	require.ErrorContains(t, err, "out of range")
	_, err = Method[None, None]("later").Call(t.Context(), job, None{})
	require.ErrorContains(t, err, "does not know later; run one version on both sides")
	deep := strings.Repeat("[", limits.Nesting) + strings.Repeat("]", limits.Nesting)
	_, err = echo.Call(t.Context(), job, json.RawMessage(deep))
	require.ErrorIs(t, err, limits.ErrExceeded)

	for _, length := range []uint64{limits.Size + 1, math.MaxUint64} {
		stream, err := job.session.Open()
		require.NoError(t, err)
		require.NoError(t, binary.Write(stream, binary.BigEndian, length))
		var answer reply[None]
		require.NoError(t, readFrame(stream, &answer))
		require.Contains(t, answer.Error, "past plunge's limit of 1024 MiB")
	}
	value, err := echo.Call(t.Context(), job, "still here")
	require.NoError(t, err)
	require.Equal(t, "still here", value)
}

func TestTooManyStreams(t *testing.T) {
	job := connected(t)
	// While a yamux session closes, each of its readers spins until its own stream is closed. Thousands would take minutes.
	for range MaxStreams {
		_, _, err := echo.Tunnel(t.Context(), job, "unread")
		require.NoError(t, err)
	}
	_, err := echo.Call(t.Context(), job, nil)
	require.ErrorContains(t, err, "past plunge's limit of 2048 calls")

	for range MaxStreams + 1 {
		_, _ = job.session.Open()
	}
	<-job.session.CloseChan()
	_, err = echo.Call(t.Context(), job, nil)
	require.ErrorIs(t, err, ErrLost)
}
