package agent

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

const testAddress, testStore = "http://127.0.0.1:4000", "plunge+s3://state"

func TestTheAddressIsReplacedHoweverTheOutputIsSplit(t *testing.T) {
	const text = "hh" + testAddress + testAddress + " http://127.0.0.1:5\n" + testAddress + " http"
	for _, split := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader} {
		synctest.Test(t, func(t *testing.T) {
			var out strings.Builder
			copyReplacing(&out, split(strings.NewReader(text)), testAddress, testStore)
			require.Equal(t, "hh"+testStore+testStore+" http://127.0.0.1:5\n"+testStore+" http", out.String())
		})
	}
}

func TestAPromptThatEndsAsTheAddressBeginsIsShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		output, cli := io.Pipe()
		screen, out := io.Pipe()
		defer cli.Close()
		go copyReplacing(out, output, testAddress, testStore)
		giveUp := time.AfterFunc(time.Minute, func() { _ = screen.Close() })
		defer giveUp.Stop()

		const prompt = "Stack name: h"
		_, err := io.WriteString(cli, prompt)
		require.NoError(t, err)
		shown := make([]byte, len(prompt))
		_, err = io.ReadFull(screen, shown)
		require.NoError(t, err)
		require.Equal(t, prompt, string(shown))
	})
}
