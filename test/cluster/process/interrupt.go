package process

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// Foreground is the context of a command that runs until it is interrupted. It
// also ends when the parent does, because go run passes no signal on.
func Foreground() (context.Context, context.CancelFunc) {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	ctx, cancel := context.WithCancel(ctx)
	go func(parent int) {
		defer cancel()
		for ctx.Err() == nil && os.Getppid() == parent {
			time.Sleep(200 * time.Millisecond)
		}
	}(os.Getppid())
	return ctx, stop
}
