package inspect

import (
	"bufio"
	"bytes"
	"io"
)

// longestLine is where a line is broken, so that one without an end takes bounded memory.
const longestLine = 1 << 20

// newLineScanner also ends a line at a lone carriage return: a progress bar
// writes no newline for hours, and would overwrite the prefix.
func newLineScanner(r io.Reader) *bufio.Scanner {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(nil, 2*longestLine)
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		end := bytes.IndexAny(data, "\r\n") + 1
		switch {
		case end > 0 && bytes.HasPrefix(data[end-1:], []byte("\r\n")):
			end++
		case end == len(data) && end > 0 && data[end-1] == '\r' && !atEOF && len(data) < longestLine:
			return 0, nil, nil
		case end == 0 && len(data) > 0 && (atEOF || len(data) >= longestLine):
			end = min(len(data), longestLine)
		case end == 0:
			return 0, nil, nil
		}
		return end, data[:end], nil
	})
	return scanner
}
