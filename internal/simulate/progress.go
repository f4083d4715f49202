package simulate

import (
	"fmt"
	"io"
	"time"
)

// Meter shows the progress of a replay that takes long enough to need it.
type Meter struct {
	Out io.Writer
	// Terminal rewrites one line often; otherwise a line is added now and then.
	Terminal bool
	Now      func() time.Time

	next  time.Time
	shown bool
}

// Update is an Options.Progress.
func (m *Meter) Update(started, total int) {
	now := m.Now()
	if m.next.IsZero() {
		m.next = now.Add(time.Second)
	}
	if now.Before(m.next) {
		return
	}
	line := fmt.Sprintf("Replaying: %d of %d jobs started (%d%%)", started, total, 100*started/total)
	if m.shown = true; m.Terminal {
		fmt.Fprint(m.Out, "\r", line)
		m.next = now.Add(200 * time.Millisecond)
	} else {
		fmt.Fprintln(m.Out, line)
		m.next = now.Add(5 * time.Second)
	}
}

// Clear erases the line on a terminal.
func (m *Meter) Clear() {
	if m.Terminal && m.shown {
		fmt.Fprint(m.Out, "\r\x1b[K")
	}
}
