// Package gzippool reuses gzip's state. For a value as small as a cluster's status, allocating that
// costs far more than compressing.
package gzippool

import (
	"bytes"
	"compress/gzip"
	"io"
	"sync"
)

var (
	readers = sync.Pool{New: func() any { return new(gzip.Reader) }}
	writers = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}
)

// NewReader is gzip.NewReader for content that is in memory. The caller should Release the result.
func NewReader(content *bytes.Reader) (*gzip.Reader, error) {
	reader := readers.Get().(*gzip.Reader)
	return reader, reader.Reset(content)
}

// Release ends the use of a reader.
func Release(reader *gzip.Reader) { readers.Put(reader) }

// Writer is a gzip.Writer that must not be used after Close.
type Writer struct{ *gzip.Writer }

// NewWriter is gzip.NewWriter.
func NewWriter(to io.Writer) Writer {
	writer := writers.Get().(*gzip.Writer)
	writer.Reset(to)
	return Writer{writer}
}

// Close ends the stream.
func (w Writer) Close() error {
	defer writers.Put(w.Writer)
	return w.Writer.Close()
}
