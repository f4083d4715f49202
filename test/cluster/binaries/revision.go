package binaries

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
)

// BuildRevision is Build for a commit in this checkout's history, without the
// race detector. A commit never changes, so each of its programs is built once.
func BuildRevision(ctx context.Context, revision, pkg string, progress io.Writer) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	out, err := exec.CommandContext(ctx, "git", "-C", root, "rev-parse", "--verify", "--quiet", "--end-of-options", revision+"^{commit}").Output()
	if err != nil {
		return "", fmt.Errorf("the git history of %s has no commit %q (a shallow clone needs git fetch --unshallow): %w", root, revision, err)
	}
	commit := strings.TrimSpace(string(out))
	dir, unlock, err := lockCache(ctx, "commit-"+commit, progress)
	if err != nil {
		return "", err
	}
	defer unlock()
	program := filepath.Join(dir, path.Base(pkg))
	if _, err := os.Stat(program); err == nil {
		return program, nil
	}

	// The sources always lie at one path, so that the commit's programs share compiled packages.
	source := filepath.Join(dir, "source")
	defer os.RemoveAll(source)
	if err := export(ctx, root, commit, source, progress); err != nil {
		return "", err
	}
	// An interrupted build must leave nothing that looks finished.
	if err := compile(ctx, source, pkg, program+".new", progress, "-buildvcs=false"); err != nil {
		return "", fmt.Errorf("commit %s: %w", revision, err)
	}
	return program, os.Rename(program+".new", program)
}

// export makes dir hold the files of a commit, and nothing else.
func export(ctx context.Context, root, commit, dir string, progress io.Writer) error {
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o755)); err != nil {
		return err
	}
	archive := dir + ".tar"
	defer os.Remove(archive)
	if err := run(ctx, exec.Command("git", "-C", root, "archive", "--output", archive, commit), "git archive", progress); err != nil {
		return err
	}
	return run(ctx, exec.Command("tar", "-xf", archive, "-C", dir), "unpacking "+commit, progress)
}
