// Package textfile turns the files that users give to commands into text.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/muster/muster/internal/gang"
)

// MaxYAMLBytes is far above any manifest or configuration.
const MaxYAMLBytes = 64 << 20

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Read decodes UTF-8, or UTF-16 with a byte order mark, and ends every line in LF.
// The limit keeps a wrong file from filling the memory.
func Read(r io.Reader, maxBytes int) (string, error) {
	decoder := transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator)
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, decoder), int64(maxBytes)+1))
	switch {
	case errors.Is(err, encoding.ErrInvalidUTF8):
		return "", fmt.Errorf("%w: save the file as UTF-8 text", err)
	case err != nil:
		return "", err
	case len(data) > maxBytes:
		return "", fmt.Errorf("larger than the limit of %d MiB", maxBytes>>20)
	}
	return lineEnds.Replace(string(data)), nil
}

// Name is how messages call a path, which is - for standard input.
func Name(path string) string {
	if path == "-" {
		return "stdin"
	}
	return path
}

// Parse hands a file, or standard input for -, to a function. Any error names the file.
func Parse[T any](path string, stdin io.Reader, parse func(io.Reader) (T, error)) (parsed T, err error) {
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return parsed, err
		}
		defer file.Close()
		stdin = file
	}
	if parsed, err = parse(stdin); err != nil {
		err = fmt.Errorf("%s: %w", gang.PlainText(Name(path), 200), err)
	}
	return parsed, err
}
