package render

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/muster/muster/internal/inspect"
	"github.com/muster/muster/internal/inspect/screen"
)

// LogLine prints a line of a log, after its rank unless that is the only one.
// With raw, the workload's control sequences pass.
func LogLine(s *screen.Screen, line inspect.LogLine, raw bool) error {
	if line.Marker {
		_, err := fmt.Fprintf(s.Out, "--- attempt %d ---\n", line.Attempt)
		return err
	}
	if raw && line.Alone {
		_, err := s.Out.Write(line.Text)
		return err
	}
	text := string(bytes.TrimRight(line.Text, "\r\n"))
	if !raw {
		text = defuse(text)
	}
	if text == "" && bytes.HasSuffix(line.Text, []byte("\r")) {
		// A progress bar only went back to the start of its line.
		return nil
	}
	if !line.Alone {
		digits := len(strconv.Itoa(line.Size - 1))
		text = s.Paint(screen.Hue(line.Rank).Of(fmt.Sprintf("[%*d] ", digits, line.Rank))) + text
	}
	_, err := fmt.Fprintln(s.Out, text)
	return err
}

// decoration matches the sequences that only colour or move the cursor, which
// logs are full of and which mean nothing as text.
var decoration = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)

// defuse drops decoration, keeps tabs and spaces, and shows all else that is unprintable as an escape.
func defuse(text string) string {
	text = decoration.ReplaceAllString(text, "")
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == '\t' || unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		}
		text = text[size:]
	}
	return b.String()
}
