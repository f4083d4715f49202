package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"testing"
	"testing/iotest"
)

func TestInterruptiblePassesInputOnUnchanged(t *testing.T) {
	input := bytes.Repeat([]byte("kind: Job\n"), 100)
	if err := iotest.TestReader(interruptible(t.Context(), bytes.NewReader(input)), input); err != nil {
		t.Error(err)
	}
}

func TestAnInterruptEndsTheWaitForInput(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	silent := readerFunc(func([]byte) (int, error) {
		interrupt()
		<-t.Context().Done()
		return 0, io.EOF
	})
	if _, err := readFileOrStdin(interruptible(ctx, silent), "-"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want %v", err, context.Canceled)
	}
}
