package otlp

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"

	"github.com/timetrack/timetrack/tracker/timing"
)

// maxBodyBytes is the largest batch, after it is inflated.
const maxBodyBytes = 16 << 20

var (
	idleBuffers   = sync.Pool{New: func() any { return new(bytes.Buffer) }}
	idleInflaters = sync.Pool{New: func() any { return new(gzip.Reader) }}

	errBodyTooLarge = fmt.Errorf("%w: a batch may be at most %d MiB, inflated", timing.ErrTooLarge, maxBodyBytes>>20)
)

// exportInTurn takes a batch once there is room for it. Its body has arrived, so a slow sender holds no room.
func (r *Receiver) exportInTurn(ctx context.Context, body *bytes.Buffer, isGzip bool, decode decoder) (partialSuccess, error) {
	held := int64(body.Len())
	if isGzip { // Even a small body may inflate to the limit.
		held = maxBodyBytes
	}
	if err := r.room.Acquire(ctx, held); err != nil {
		return partialSuccess{}, err
	}
	defer func() { r.room.Release(held) }()
	if isGzip {
		inflated, err := inflate(body)
		defer recycle(inflated)
		if err != nil {
			return partialSuccess{}, err
		}
		// Giving back the rest lets many batches wait for one write to disk.
		r.room.Release(held - int64(inflated.Len()))
		body, held = inflated, int64(inflated.Len())
	}
	return r.export(ctx, body.Bytes(), decode)
}

func inflate(from io.Reader) (*bytes.Buffer, error) {
	inflater := idleInflaters.Get().(*gzip.Reader)
	defer idleInflaters.Put(inflater)
	if err := inflater.Reset(from); err != nil {
		return new(bytes.Buffer), fmt.Errorf("%w: %w", errMalformed, err)
	}
	return readAll(inflater, maxBodyBytes)
}

// readAll returns a buffer to recycle, also with an error.
func readAll(from io.Reader, limit int) (*bytes.Buffer, error) {
	body := idleBuffers.Get().(*bytes.Buffer)
	if _, err := body.ReadFrom(io.LimitReader(from, int64(limit)+1)); err != nil {
		return body, fmt.Errorf("%w: %w", errMalformed, err)
	}
	if body.Len() > limit {
		return body, errBodyTooLarge
	}
	return body, nil
}

func recycle(body *bytes.Buffer) {
	if body.Reset(); body.Cap() <= maxBodyBytes/2 {
		idleBuffers.Put(body)
	}
}
