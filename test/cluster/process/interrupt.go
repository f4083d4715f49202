package process

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// Foreground is the context of a command that ends with its terminal, or when it is interrupted.
func Foreground() (context.Context, context.CancelFunc) {
	return signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}

// Detached is the context of a command that runs until it is interrupted, even
// if its shell has ended and nobody reads its output.
func Detached() (context.Context, context.CancelFunc) {
	// Caught and dropped, because the children would inherit signal.Ignore.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)
	return signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
}
