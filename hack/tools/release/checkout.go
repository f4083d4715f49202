package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	chartDir        = "manifests/chart"
	versionVariable = "github.com/muster/muster/internal/version.release"
)

// checkout is the source tree. Its version is the chart's appVersion, so that
// the chart's default tag is always the one that was built.
type checkout struct {
	root, version string
	log           io.Writer
}

var appVersion = regexp.MustCompile(`(?m)^appVersion: *"?([\w.-]+)`)

func findCheckout(log io.Writer) (*checkout, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	for {
		chart, err := os.ReadFile(filepath.Join(dir, chartDir, "Chart.yaml"))
		if errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) {
			dir = filepath.Dir(dir)
			continue
		} else if err != nil {
			return nil, fmt.Errorf("not inside a checkout of Muster: %w", err)
		}
		match := appVersion.FindSubmatch(chart)
		if match == nil {
			return nil, errors.New("the chart has no appVersion")
		}
		return &checkout{root: dir, version: string(match[1]), log: log}, nil
	}
}

func (c *checkout) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(c.root, name)
}

// build returns a static binary that is the same wherever and whenever it is built.
func (c *checkout) build(ctx context.Context, p platform) ([]byte, error) {
	fmt.Fprintf(c.log, "Building %s for %s\n", c.version, p)
	dir, err := os.MkdirTemp("", "muster-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "muster")
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false",
		"-ldflags", "-s -w -X "+versionVariable+"="+c.version, "-o", binary, "./cmd/muster")
	cmd.Dir, cmd.Stderr = c.root, c.log
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.os, "GOARCH="+p.arch)
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("building for %s: %w", p, err)
	}
	return os.ReadFile(binary)
}

type platform struct{ os, arch string }

func (p platform) String() string { return p.os + "/" + p.arch }

// parsePlatforms reads a comma-separated selection from the supported list.
func parsePlatforms(list, supported string) ([]platform, error) {
	var platforms []platform
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		if !slices.Contains(strings.Split(supported, ","), name) {
			return nil, fmt.Errorf("the platform %q is not one of %s", name, supported)
		}
		var p platform
		p.os, p.arch, _ = strings.Cut(name, "/")
		if !slices.Contains(platforms, p) {
			platforms = append(platforms, p)
		}
	}
	return platforms, nil
}
