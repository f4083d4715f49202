package binaries

import (
	"io"
	"strings"
	"testing"
)

func TestMissingRevisionIsNamed(t *testing.T) {
	for _, revision := range []string{"0123456789abcdef", "--all", ""} {
		_, err := BuildRevision(t.Context(), revision, "./cmd/muster", io.Discard)
		if want := `has no commit "` + revision + `"`; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
