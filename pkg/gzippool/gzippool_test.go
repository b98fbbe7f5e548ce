package gzippool_test

import (
	"bytes"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/argocd-keyless/argocd-keyless/pkg/gzippool"
)

func TestNothingCarriesOverBetweenUses(t *testing.T) {
	var users sync.WaitGroup
	for _, letter := range "abcd" {
		users.Go(func() {
			for length := 1; length < 1<<17; length *= 3 {
				text, packed := strings.Repeat(string(letter), length), &bytes.Buffer{}
				writer := gzippool.NewWriter(packed)
				_, err := io.WriteString(writer, text)
				assert.NoError(t, err)
				assert.NoError(t, writer.Close())

				_, err = gzippool.NewReader(bytes.NewReader([]byte("this is not compressed")))
				assert.Error(t, err)
				// The first reader is left in the middle of its stream.
				for _, part := range []string{text[:length/2], text} {
					reader, err := gzippool.NewReader(bytes.NewReader(packed.Bytes()))
					assert.NoError(t, err)
					read, err := io.ReadAll(io.LimitReader(reader, int64(len(part))))
					assert.NoError(t, err)
					assert.Equal(t, part, string(read))
					gzippool.Release(reader)
				}
			}
		})
	}
	users.Wait()
}
