package limits

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
)

func gzipped(t *testing.T, text string) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := io.WriteString(w, text)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.Bytes()
}

func zstded(t *testing.T, text string) []byte {
	w, err := zstd.NewWriter(nil)
	require.NoError(t, err)
	return w.EncodeAll([]byte(text), nil)
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestABombIsRefusedInLittleMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("it decompresses several GiB")
	}
	for name, pack := range map[string]func(*testing.T, string) []byte{"gzip": gzipped, "zstd": zstded} {
		// Both formats read pieces that follow each other as one stream.
		text := func(mebibytes int) []byte {
			return append(pack(t, `"`), bytes.Repeat(pack(t, strings.Repeat("a", 1<<20)), mebibytes)...)
		}
		require.NoError(t, Check(text(450)), "%s: Pulumi's largest message", name)

		bomb := text(8 * Size >> 20)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := Check(bomb)
		runtime.ReadMemStats(&after)
		require.ErrorIs(t, err, errSize, name)
		t.Logf("%s: %d KiB that hold 8 GiB were refused with %d KiB allocated", name, len(bomb)>>10, (after.TotalAlloc-before.TotalAlloc)>>10)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(32<<20), name)

		require.NoError(t, Check(pack(t, nested(Nesting))), name)
		require.ErrorIs(t, Check(pack(t, nested(Nesting+1))), errNesting, name)
		require.ErrorIs(t, Check(bytes.Repeat(pack(t, strings.Repeat("0,", 1<<20)), Values>>20+1)), errValues, name)
	}
}

func TestAGzipBodyIsGivenWholeOrRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("it compresses some 160 MiB")
	}
	read := func(text string) (io.Reader, error) { return ReadGzip(bytes.NewReader(gzipped(t, text)), -1) }
	for _, length := range []int{0, maxUnmeasured - 3, maxUnmeasured - 2, maxUnmeasured - 1, 2 * maxUnmeasured} {
		text := `"` + strings.Repeat("a", length) + `"`
		body, err := read(text)
		require.NoError(t, err)
		whole, err := io.ReadAll(body)
		require.NoError(t, err)
		require.True(t, text == string(whole), "%d bytes came back as %d", len(text), len(whole))

		_, err = read(text + nested(Nesting+1))
		require.ErrorIs(t, err, errNesting, "after %d bytes", len(text))
	}
}

func TestALengthPastTheLimitIsRefusedUnread(t *testing.T) {
	_, err := Read(iotest.ErrReader(io.ErrClosedPipe), Size+1)
	require.ErrorIs(t, err, ErrExceeded)
	body, err := Read(strings.NewReader("[1] and the rest"), 3)
	require.NoError(t, err)
	require.Equal(t, "[1]", string(body))
}

// The meter has to agree with the decoder on what is inside a string, wherever the writes are cut.
func FuzzMeter(f *testing.F) {
	for _, seed := range []string{`[[1,{"a":"]]\"[["}]]`, `"\\"`, `["\\\"[",[]]`, `{"[":{}}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !json.Valid([]byte(text)) || len(text) > Nesting {
			return
		}
		deepest, depth := 0, 0
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			switch token {
			case json.Delim('['), json.Delim('{'):
				depth++
			case json.Delim(']'), json.Delim('}'):
				depth--
			}
			deepest = max(deepest, depth)
		}
		padded := func(by int) io.Reader { return iotest.OneByteReader(strings.NewReader(strings.Repeat("[", by) + text)) }
		_, err := io.Copy(&jsonMeter{}, padded(Nesting-deepest))
		require.NoError(t, err)
		_, err = io.Copy(&jsonMeter{}, padded(Nesting-deepest+1))
		require.ErrorIs(t, err, errNesting)
	})
}

func TestAStepHasToLeaveRoomForLaterRequests(t *testing.T) {
	values := func(n int) []byte { return bytes.Repeat([]byte(","), n) }
	require.NoError(t, CheckStep(values(Values/copiesOfAStep)))
	tooMany := values(Values/copiesOfAStep + 1)
	require.ErrorIs(t, CheckStep(tooMany), errStep)
	require.NoError(t, Check(tooMany), "any other request may be that large")
	require.ErrorIs(t, CheckStep([]byte(nested(Nesting+1))), errNesting)
}
