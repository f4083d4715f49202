package gang

import (
	"strings"
	"unicode"
)

// PlainText makes text that a workload supplied fit for a record, an event or a
// terminal: one line of at most limit characters, with nothing unprintable in it.
func PlainText(text string, limit int) string {
	words := strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool {
		return r == ' ' || !unicode.IsPrint(r)
	})
	line := []rune(strings.Join(words, " "))
	if len(line) > limit {
		return string(line[:limit-1]) + "…"
	}
	return string(line)
}
