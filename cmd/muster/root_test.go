package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"
)

// invocation is a command line with its input, and what must come of it.
type invocation struct {
	args, stdin string
	// prints has parts of the output.
	prints []string
	// fails is part of the error for which main exits with 1, or empty for success.
	fails string
}

func (c invocation) run(t *testing.T) {
	t.Helper()
	streams, in, out, _ := genericiooptions.NewTestIOStreams()
	in.WriteString(c.stdin)
	root := newRoot("muster", streams)
	root.SetArgs(strings.Fields(c.args))
	if err := root.ExecuteContext(t.Context()); (err != nil) != (c.fails != "") || err != nil && !strings.Contains(err.Error(), c.fails) {
		t.Errorf("muster %s: got the error %v, want %q", c.args, err, c.fails)
	}
	for _, part := range c.prints {
		if !strings.Contains(out.String(), part) {
			t.Errorf("muster %s: no %q in:\n%s", c.args, part, out)
		}
	}
}

// workIn moves the test to a directory that has only these files.
func workIn(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}
