package link

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/refusal"
)

// Whatever bytes arrive, a reader takes a whole frame or fails, and takes none of the tunnel's bytes after it.
func FuzzFrame(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x00\x00\x00\x00\x0e{\"method\":\"a\"}rest"))
	f.Add([]byte("\x00\x00\x00\x00\x00\x00\x00\x1a{\"refusal\":{\"items\":[{}]}}"))
	f.Add([]byte("\x00\x00\x00\x00\x3f\xff\xff\xff{}"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		var answer reply[json.RawMessage]
		for _, frame := range []any{new(request[json.RawMessage]), &answer} {
			stream := bytes.NewReader(sent)
			if readFrame(stream, frame) == nil {
				require.EqualValues(t, 8+binary.BigEndian.Uint64(sent), len(sent)-stream.Len())
			}
		}
		if answer.Refusal != nil {
			require.NotPanics(t, func() { _ = answer.Refusal.Error() })
			require.NotZero(t, answer.Refusal.ExitCode())
		}
	})
}

// A frame is read as it was written, in however many pieces it arrives. One that is cut short anywhere is an error.
func FuzzFrameRoundTrip(f *testing.F) {
	f.Add("<a>&\u2028\x00\"[{\\", []byte{0xff, 0}, []byte("\x1f\x8b tunnel"), uint16(9))
	f.Add("", []byte(nil), []byte(nil), uint16(0))
	type result struct {
		Text  string
		Bytes []byte
	}
	f.Fuzz(func(t *testing.T, text string, data, tunnel []byte, cut uint16) {
		if !utf8.ValidString(text) {
			return
		}
		sent := reply[result]{Result: result{text, data}, Error: text, Refusal: refusal.New(refusal.DamagedRecord, "%s", text).About(text, "id", text)}
		var stream bytes.Buffer
		require.NoError(t, writeFrame(&stream, sent))
		var got reply[result]
		require.Error(t, readFrame(bytes.NewReader(stream.Bytes()[:int(cut)%stream.Len()]), &got))

		stream.Write(tunnel)
		require.NoError(t, readFrame(iotest.OneByteReader(&stream), &got))
		require.Equal(t, sent, got)
		rest, err := io.ReadAll(&stream)
		require.NoError(t, err)
		require.Equal(t, string(tunnel), string(rest))
	})
}
