package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/gang"
)

// ending is the one that the request is about, or nil: the latest, or within one attempt the first crash.
func (r *LogRequest) ending(g *Gang) *gang.Ending {
	if r.Attempt == nil && len(g.history) > 0 {
		return &g.history[len(g.history)-1]
	}
	var found *gang.Ending
	for i, e := range g.history {
		if e.Attempt == *r.Attempt && (found == nil || e.Culprit && !found.Culprit) {
			found = &g.history[i]
		}
	}
	return found
}

// meansCulprit reports whether a request that chooses no rank is for a crash alone. A follower stays with a gang that will run again.
func (r *LogRequest) meansCulprit(g *Gang, e *gang.Ending) bool {
	switch {
	case e == nil || !e.Culprit || len(r.Ranks) > 0 || r.AllRanks:
		return false
	case r.Attempt != nil:
		return e.Attempt < g.Attempt || g.Phase == gang.Failed
	}
	return g.Phase == gang.Failed || g.Phase == gang.Restarting && !r.Options.Follow && e.Attempt == g.Attempt-1
}

// noEnding says why --failed has nothing to show.
func (r *LogRequest) noEnding(g *Gang) error {
	if len(g.history) == 0 {
		return fmt.Errorf("no member of %s has failed", g.Metadata.Name)
	}
	var attempts gang.Ranks
	for _, e := range g.history {
		attempts = attempts.With(e.Attempt)
	}
	return fmt.Errorf("%s has no failure on record for attempt %d, only for %s", g.Metadata.Name, *r.Attempt, attempts)
}

// errNoLog is for an ending of which nothing is left to print.
var errNoLog = errors.New("there is no log")

// readEnding prints the log from its pod if it can, and else what the record has of it.
func (s *Source) readEnding(ctx context.Context, r LogRequest, g *Gang, e *gang.Ending, emit func(LogLine) error) error {
	what := fmt.Sprintf("Attempt %d ended: %s. Rank %d (%s) speaks for it.", e.Attempt, plain(e.Message), e.Rank, plain(e.Pod))
	if e.Culprit {
		what = fmt.Sprintf("Rank %d (%s) failed first, in attempt %d.", e.Rank, plain(e.Pod), e.Attempt)
	}
	source := logSource{options: r.Options, line: LogLine{Rank: e.Rank, Attempt: e.Attempt, Alone: true, Size: g.Size}}
	source.options.Container = cmp.Or(r.Options.Container, e.Container)
	hasTail := e.Log != "" && source.options.Container == e.Container
	why := "has gone"
	if i := slices.IndexFunc(g.Members, func(m Member) bool { return m.pod.UID == e.UID }); i >= 0 {
		source.Member = g.Members[i]
		source.options.Container = cmp.Or(source.options.Container, source.container())
		status := source.status(source.options.Container)
		// If the kubelet has restarted the container, the failure is in the log before.
		source.options.Previous = status.State.Terminated == nil && status.LastTerminationState.Terminated != nil
		if why = fmt.Sprintf("never ran (%s)", source.State); hasLog(status) {
			s.Note(what + " This is its log; --all-ranks shows the others.")
			err := s.read(ctx, source, emit)
			if !hasTail || !errors.As(err, new(unreadLog)) || ctx.Err() != nil {
				return err
			}
			what, why = "The log of "+err.Error()+".", "cannot be read"
		}
	}
	if !hasTail {
		return fmt.Errorf("%w of rank %d in attempt %d: its pod %s %s", errNoLog, e.Rank, e.Attempt, plain(e.Pod), why)
	}
	s.Note(fmt.Sprintf("%s Its pod %s, so this is only the end of its log, from the gang's record.", what, why))
	return source.scan(strings.NewReader(lastLines(e.Log, r.Options.TailLines)), emit)
}

// lastLines is all of the text for a count of nil.
func lastLines(text string, count *int64) string {
	lines := slices.Collect(strings.Lines(text))
	if count != nil && *count < int64(len(lines)) {
		lines = lines[len(lines)-int(*count):]
	}
	return strings.Join(lines, "")
}
