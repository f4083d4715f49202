package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/muster/muster/internal/gang"
)

// LogRequest says which logs of a gang to read.
type LogRequest struct {
	Gang string
	// Ranks is empty for all, or after a failure for the one that failed first.
	Ranks []int
	// AllRanks reads all ranks even after a failure.
	AllRanks bool
	// Failed reads the log that speaks for the latest failure, time-out or preemption, even though the gang runs again.
	Failed bool
	// Attempt is nil for the latest.
	Attempt *int
	// MaxStreams bounds how many logs are followed at once.
	MaxStreams int
	// Options go to each pod. With no Container, the one that counts for completion is read.
	Options corev1.PodLogOptions
}

// LogLine is one line of a member's log. Unlike all else in this package, Text
// is as the workload wrote it, with its line ending.
type LogLine struct {
	Rank, Attempt int
	// Marker stands for no text of the workload's: it says that the next lines are of Attempt.
	Marker bool
	// Alone reports that no other rank's lines were asked for.
	Alone bool
	// Size is the gang's.
	Size int
	Text []byte
}

// logSource is one container's log.
type logSource struct {
	Member
	options corev1.PodLogOptions
	line    LogLine
}

// Logs hands each line to emit, never two at once. A log that cannot be read
// does not keep the others back: its error comes at the end.
func (s *Source) Logs(ctx context.Context, r LogRequest, emit func(LogLine) error) (err error) {
	r.Ranks = slices.Compact(slices.Sorted(slices.Values(r.Ranks)))
	found, err := s.find(ctx, r.Gang, r.Options.Follow)
	if err != nil {
		return err
	}
	g := found[0]
	if r.Options.Follow && !r.Failed {
		defer func() { err = cmp.Or(g.outcome(), err) }()
	}
	if err := r.check(g); err != nil {
		return err
	}
	ending := r.ending(g)
	if r.Failed && ending == nil {
		return r.noEnding(g)
	}
	triedEnding := r.Failed || r.meansCulprit(g, ending)
	if triedEnding {
		err := s.readEnding(ctx, r, g, ending, emit)
		if r.Failed || !errors.Is(err, errNoLog) {
			return err
		}
		s.Note("Showing all ranks: " + err.Error() + ".")
	}
	if r.Options.Follow && !g.Phase.Ended() {
		return s.follow(ctx, r, emit)
	}
	sources := r.sources(g)
	switch {
	case len(sources) > 0:
	case ending != nil && !triedEnding && (r.Attempt != nil || !g.Phase.Active()) && (len(r.Ranks) == 0 || slices.Contains(r.Ranks, ending.Rank)):
		return s.readEnding(ctx, r, g, ending, emit)
	case r.Attempt != nil:
		return fmt.Errorf("%s has no such log of attempt %d", g.Metadata.Name, *r.Attempt)
	default:
		return errors.New(silence(g))
	}
	if attempt := sources[0].Attempt; attempt != g.Attempt && r.Attempt == nil {
		s.Note(fmt.Sprintf("These are the logs of attempt %d.", attempt))
	}
	if started := len(sources); started < len(r.Ranks) || len(r.Ranks) == 0 && started < g.Size && g.MinSize == 0 {
		s.Note(fmt.Sprintf("Only %d of %d ranks have a log: the other pods have not started, or have gone.", started, cmp.Or(len(r.Ranks), g.Size)))
	}
	var failures []error
	for _, source := range sources {
		if err := s.read(ctx, source, emit); errors.As(err, new(unreadLog)) && ctx.Err() == nil {
			failures = append(failures, err)
		} else if err != nil {
			return err
		}
	}
	return summarize(failures)
}

func (r *LogRequest) check(g *Gang) error {
	for _, rank := range r.Ranks {
		if rank < 0 || g.Size > 0 && rank >= g.Size {
			return fmt.Errorf("%s has no rank %d: its ranks are 0 to %d", g.Metadata.Name, rank, max(g.Size-1, 0))
		}
	}
	if r.Attempt != nil && (*r.Attempt < 0 || *r.Attempt > g.Attempt) {
		return fmt.Errorf("%s has no attempt %d: its attempts are 0 to %d", g.Metadata.Name, *r.Attempt, g.Attempt)
	}
	names := sets.New[string]()
	for _, m := range g.Members {
		for _, c := range slices.Concat(m.pod.Spec.Containers, m.pod.Spec.InitContainers) {
			names.Insert(c.Name)
		}
	}
	if name := r.Options.Container; name != "" && len(names) > 0 && !names.Has(name) {
		return fmt.Errorf("%s has no container %q: choose from %q", g.Metadata.Name, name, sets.List(names))
	}
	return nil
}

// sources gives one log a rank, all of one attempt: the one that was asked for, or else the
// one that is under way, or else the latest of which a log is left. Members come latest first.
func (r *LogRequest) sources(g *Gang) (sources []logSource) {
	attempt := r.Attempt
	if attempt == nil && (r.Options.Follow && !g.Phase.Ended() || g.Phase.Active()) {
		attempt = &g.Attempt
	}
	taken := map[int]bool{}
	for _, m := range g.Members {
		source := logSource{Member: m, options: r.Options, line: LogLine{Rank: m.Rank, Attempt: m.Attempt, Alone: len(r.Ranks) == 1, Size: g.Size}}
		source.options.Container = cmp.Or(r.Options.Container, m.container())
		wanted := (len(r.Ranks) == 0 || slices.Contains(r.Ranks, m.Rank)) && (attempt == nil || m.Attempt == *attempt)
		if wanted && !taken[m.Rank] && hasLog(m.status(source.options.Container)) {
			taken[m.Rank], attempt = true, &m.Attempt
			sources = append(sources, source)
		}
	}
	slices.SortFunc(sources, func(a, b logSource) int { return cmp.Compare(a.Rank, b.Rank) })
	return sources
}

func hasLog(s corev1.ContainerStatus) bool {
	return s.State.Running != nil || s.State.Terminated != nil || s.LastTerminationState.Terminated != nil
}

// silence says why a gang has no log.
func silence(g *Gang) string {
	if g.Phase.Ended() {
		return fmt.Sprintf("%s has %s, and no pod with that log is left: the key %s says which are kept", g.Metadata.Name, g.Phase, gang.KeyCleanup)
	}
	return fmt.Sprintf("%s is %s and has no such log yet (%s): -f waits for it", g.Metadata.Name, g.Phase, cmp.Or(g.Message, string(g.Reason)))
}

// unreadLog is the failure of one log, as opposed to that of the output.
type unreadLog struct {
	rank int
	err  error
}

func (e unreadLog) Error() string { return fmt.Sprintf("rank %d: %s", e.rank, plain(e.err.Error())) }
func (e unreadLog) Unwrap() error { return e.err }

func summarize(failures []error) error {
	if len(failures) > 1 {
		return fmt.Errorf("%d logs could not be read; %w", len(failures), failures[0])
	}
	return errors.Join(failures...)
}

func (s *Source) read(ctx context.Context, source logSource, emit func(LogLine) error) error {
	stream, err := s.Client.CoreV1().Pods(source.pod.Namespace).GetLogs(source.Pod, &source.options).Stream(ctx)
	if err != nil {
		return unreadLog{source.Rank, err}
	}
	defer stream.Close()
	return source.scan(stream, emit)
}

func (source logSource) scan(log io.Reader, emit func(LogLine) error) error {
	lines := newLineScanner(log)
	for lines.Scan() {
		source.line.Text = lines.Bytes()
		if err := emit(source.line); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return unreadLog{source.Rank, err}
	}
	return nil
}
