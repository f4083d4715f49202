// Clocked is muster serve with a clock that a test can move.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // as in muster

	"github.com/spf13/pflag"

	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/test/cluster/offsetclock"
)

func main() {
	options := server.NewOptions()
	options.AddFlags(pflag.CommandLine)
	file := pflag.String("clock-offset-file", "", "the file that says how far the clock is ahead")
	pflag.Parse()
	offset, err := offsetclock.Open(*file)
	if err != nil {
		log.Fatal(err)
	}
	options.Clock = offset.Clock()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = server.Run(ctx, options)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
