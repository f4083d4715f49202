package main

import (
	"context"
	"io"
	"os"
)

func readFileOrStdin(stdin io.Reader, name string) ([]byte, error) {
	if name == "-" {
		return io.ReadAll(stdin)
	}
	return os.ReadFile(name)
}

type readerFunc func([]byte) (int, error)

func (read readerFunc) Read(p []byte) (int, error) { return read(p) }

// interruptible stops waiting for r when ctx ends. main catches the signals that
// would end the process, and a read of a terminal or a pipe does not notice them.
func interruptible(ctx context.Context, r io.Reader) io.Reader {
	type result struct {
		data []byte
		err  error
	}
	return readerFunc(func(p []byte) (int, error) {
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
		// A read that is given up on goes on, so it must not have the caller's buffer.
		buffer, done := make([]byte, min(len(p), 64<<10)), make(chan result, 1)
		go func() {
			n, err := r.Read(buffer)
			done <- result{buffer[:n], err}
		}()
		select {
		case read := <-done:
			return copy(p, read.data), read.err
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
	})
}
