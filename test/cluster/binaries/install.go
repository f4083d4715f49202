package binaries

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
)

// Release is a program of another project, in a version of its Go module.
type Release struct {
	// Name is for the cache, and Package is relative to Module.
	Name, Module, Version, Package string
}

// Install builds a release, once, and gives the program and the module's source.
// It leaves out optimisation, which is half of the time that a build takes.
func Install(ctx context.Context, r Release, progress io.Writer) (program, source string, err error) {
	dir, unlock, err := lockCache(ctx, r.Name+"-"+r.Version, progress)
	if err != nil {
		return "", "", err
	}
	defer unlock()
	download := exec.CommandContext(ctx, "go", "mod", "download", "-json", r.Module+"@"+r.Version)
	download.Dir = dir
	var module struct{ Dir string }
	if out, err := download.Output(); err != nil || json.Unmarshal(out, &module) != nil {
		return "", "", fmt.Errorf("downloading %s: %w: %s", r.Module, err, out)
	}
	pkg, bin := path.Join(r.Module, r.Package), filepath.Join(dir, "bin")
	program = filepath.Join(bin, path.Base(pkg))
	if _, err := os.Stat(program); err == nil {
		return program, module.Dir, nil
	}
	install := exec.Command("go", "install", "-v", "-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w", pkg+"@"+r.Version)
	install.Dir, install.Env = dir, append(os.Environ(), "GOBIN="+bin, "CGO_ENABLED=0")
	return program, module.Dir, run(ctx, install, "building "+r.Name, progress)
}
