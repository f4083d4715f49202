package doctor

import (
	"errors"
	"fmt"
	"iter"

	"github.com/muster/muster/internal/inspect/screen"
)

// Report prints the findings as they come. It fails if one is a fault, or if
// too little could be checked to say that there is none.
func Report(s *screen.Screen, findings iter.Seq[Finding]) error {
	styles := map[Verdict]screen.Style{OK: screen.Green, Warning: screen.Yellow, Fault: screen.Red, Unchecked: screen.Dim}
	counts := map[Verdict]int{}
	total := 0
	for f := range findings {
		counts[f.Verdict]++
		total++
		lead := append(styles[f.Verdict].Of(fmt.Sprintf("%-11s", f.Verdict)), screen.Bold.Of(fmt.Sprintf("%-14s", f.Check))...)
		s.Paragraph(lead, screen.Plain, f.Detail)
		if f.Remedy != "" {
			s.Paragraph(screen.Cyan.Of(fmt.Sprintf("%*s", lead.Width()+2, "→ ")), screen.Cyan, f.Remedy)
		}
	}
	switch {
	case counts[Fault] > 0:
		return fmt.Errorf("%d of %d checks found a fault", counts[Fault], total)
	case total-counts[Unchecked] <= 1:
		return errors.New("nothing of Muster's could be checked with your rights")
	}
	return s.Err()
}
