// Release builds Muster's container image and its release archives, with Go alone.
//
//	go -C hack/tools/release run . image [-name REFERENCE] [-push | -o FILE] [-platform LIST] [-binary FILE]
//	go -C hack/tools/release run . dist [-o DIRECTORY] [-platform LIST]
//
// Relative paths start at the root of the checkout.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, log io.Writer) error {
	commands := map[string]func(context.Context, *checkout, []string) error{"image": image, "dist": dist}
	if len(args) == 0 || commands[args[0]] == nil {
		return errors.New("expected image or dist; each takes -help")
	}
	c, err := findCheckout(log)
	if err != nil {
		return err
	}
	return commands[args[0]](ctx, c, args[1:])
}

func parseFlags(flags *flag.FlagSet, args []string) error {
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	return nil
}
