package main

import (
	"context"
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const distPlatforms = "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64"

// dist writes an archive for each platform, the packaged chart, and their checksums.
func dist(ctx context.Context, c *checkout, args []string) error {
	flags := flag.NewFlagSet("dist", flag.ContinueOnError)
	flags.SetOutput(c.log)
	dir := flags.String("o", "dist", "`directory` to write to")
	list := flags.String("platform", distPlatforms, "comma-separated `platforms`")
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	platforms, err := parsePlatforms(*list, distPlatforms)
	if err != nil {
		return err
	}
	licence, err := os.ReadFile(c.path("LICENSE"))
	if err != nil {
		return err
	}
	chart, err := readTree(c.path(chartDir), "muster")
	if err != nil {
		return err
	}

	var checksums []byte
	publish := func(name string, entries []entry) error {
		data, err := compressedArchive(entries)
		if err != nil {
			return err
		}
		checksums = fmt.Appendf(checksums, "%x  %s\n", sha256.Sum256(data), name)
		return save(filepath.Join(c.path(*dir), name), data)
	}
	version := strings.TrimPrefix(c.version, "v")
	if err := publish("muster-"+version+".tgz", chart); err != nil {
		return err
	}
	for _, p := range platforms {
		binary, err := c.build(ctx, p)
		if err != nil {
			return err
		}
		if err := publish(fmt.Sprintf("muster_%s_%s_%s.tar.gz", version, p.os, p.arch), []entry{
			{name: "LICENSE", mode: 0o644, data: licence},
			{name: "muster", mode: 0o755, data: binary},
			{name: "kubectl-muster", mode: 0o777, link: "muster"},
		}); err != nil {
			return err
		}
	}
	fmt.Fprintf(c.log, "In %s:\n%s", c.path(*dir), checksums)
	return save(filepath.Join(c.path(*dir), "checksums.txt"), checksums)
}
