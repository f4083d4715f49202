package binaries

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Edit replaces some text that stands once in a file of the checkout.
type Edit struct{ File, Old, New string }

// BuildEdited is Build into dir, as if some files were edited, each at most once. The checkout stays as it is.
func BuildEdited(ctx context.Context, pkg, dir string, edits []Edit, progress io.Writer) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for i, edit := range edits {
		original, edited := filepath.Join(root, edit.File), filepath.Join(dir, fmt.Sprint(i, ".go"))
		text, err := os.ReadFile(original)
		if err != nil {
			return "", err
		}
		if n := strings.Count(string(text), edit.Old); n != 1 {
			return "", fmt.Errorf("%s has %q %d times, and not once", edit.File, edit.Old, n)
		}
		if err := os.WriteFile(edited, []byte(strings.Replace(string(text), edit.Old, edit.New, 1)), 0o600); err != nil {
			return "", err
		}
		overlay.Replace[original] = edited
	}
	text, _ := json.Marshal(overlay) // It is only strings.
	file, program := filepath.Join(dir, "overlay.json"), filepath.Join(dir, path.Base(pkg))
	if err := os.WriteFile(file, text, 0o600); err != nil {
		return "", err
	}
	return program, compile(ctx, root, pkg, program, progress, fmt.Sprintf("-race=%t", Race), "-overlay="+file)
}
