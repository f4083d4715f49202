package gang

import (
	"fmt"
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

// Plural reads "1 node" or "2 nodes".
func Plural[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Ranges writes ascending numbers as "0-3,7", and only counts those past the first so many ranges.
func Ranges(numbers []int, separator string, most int) string {
	var parts []string
	for len(numbers) > 0 {
		if len(parts) == most {
			return fmt.Sprintf("%s and %d more", strings.Join(parts, separator), len(numbers))
		}
		part, run := fmt.Sprint(numbers[0]), 1
		for ; run < len(numbers) && numbers[run] == numbers[0]+run; run++ {
			part = fmt.Sprint(numbers[0], "-", numbers[run])
		}
		parts, numbers = append(parts, part), numbers[run:]
	}
	return strings.Join(parts, separator)
}
