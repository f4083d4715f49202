package simulate

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"math/bits"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/teams"
)

// Summary is the outcome of a replay.
type Summary struct {
	Nodes       int     `json:"nodes"`
	GPUsPerNode int     `json:"gpusPerNode"`
	Declare     float64 `json:"declare"`
	// Limited counts the jobs that declared a limit, and Evictions the turns that were cut short.
	Limited   int `json:"jobsWithLimits"`
	Evictions int `json:"evictions"`
	// Waits covers all jobs that ran. TooLarge counts the others.
	Waits
	TooLarge               int     `json:"tooLargeJobs"`
	MultiNodeJobs          int     `json:"multiNodeJobs"`
	MultiNodeMeanWaitHours float64 `json:"multiNodeMeanWaitHours"`
	MultiNodeMaxWaitHours  float64 `json:"multiNodeMaxWaitHours"`
	// GPUUtilisation is the share of GPU time in use from the first submission to the last end, which is SpanHours.
	GPUUtilisation float64 `json:"gpuUtilisation"`
	SpanHours      float64 `json:"spanHours"`
	// BackloggedGPUUtilisation is that share while some job waits.
	BackloggedGPUUtilisation float64 `json:"backloggedGpuUtilisation"`
	BySize                   []Size  `json:"bySize"`
	// ByTeam is empty without teams.
	ByTeam []Team `json:"byTeam,omitempty"`

	multiNode Waits
}

// Waits describes the waits of a set of jobs.
type Waits struct {
	Jobs   int     `json:"jobs"`
	Mean   float64 `json:"meanWaitHours"`
	Median float64 `json:"medianWaitHours"`
	P95    float64 `json:"p95WaitHours"`
	Max    float64 `json:"maxWaitHours"`
}

// Size is the jobs whose GPUs round up to one power of two.
type Size struct {
	MinGPUs int `json:"minGpus"`
	MaxGPUs int `json:"maxGpus"`
	Waits
}

// Team is the jobs of one team, or of a user who is in none.
type Team struct {
	Name string `json:"name"`
	Waits
	GPUHours  float64 `json:"gpuHours"`
	Evictions int     `json:"evictions"`
}

func byTeam(runs []Run, config *teams.Config) (all []Team) {
	members := map[string][]*Run{}
	for i := range runs {
		if r := &runs[i]; r.ran() && len(config.Teams) > 0 {
			members[config.NameOf(r.User)] = append(members[config.NameOf(r.User)], r)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		t, hours := Team{Name: cmp.Or(name, "(no user)")}, []float64{}
		for _, r := range members[name] {
			t.GPUHours, t.Evictions, hours = t.GPUHours+float64(r.GPUs)*r.Duration.Hours(), t.Evictions+len(r.Turns)-1, append(hours, r.WaitHours())
		}
		t.Waits = waitsOf(hours)
		all = append(all, t)
	}
	return all
}

func waitsOf(hours []float64) Waits {
	if len(hours) == 0 {
		return Waits{}
	}
	slices.Sort(hours)
	var sum float64
	for _, h := range hours {
		sum += h
	}
	quantile := func(q float64) float64 { return hours[int(math.Ceil(q*float64(len(hours))))-1] }
	return Waits{Jobs: len(hours), Mean: sum / float64(len(hours)), Median: quantile(.5), P95: quantile(.95), Max: quantile(1)}
}

// Summarise adds up the runs of a replay.
func Summarise(runs []Run, o Options) Summary {
	s := Summary{Nodes: o.Nodes, GPUsPerNode: o.GPUsPerNode, Declare: o.Declare, BySize: []Size{}, ByTeam: byTeam(runs, o.Queue.Teams)}
	var all, multiNode []float64
	hours, sizes := map[int][]float64{}, map[int]Size{}
	for i := range runs {
		r := &runs[i]
		if !r.ran() {
			s.TooLarge++
			continue
		}
		if s.Evictions += len(r.Turns) - 1; o.limitOf(&r.Job) > 0 {
			s.Limited++
		}
		if all = append(all, r.WaitHours()); r.isMultiNode() {
			multiNode = append(multiNode, r.WaitHours())
		}
		class := -1
		if r.GPUs > 0 {
			class = bits.Len(uint(r.GPUs - 1))
		}
		size, seen := sizes[class]
		if !seen {
			size.MinGPUs = r.GPUs
		}
		sizes[class] = Size{MinGPUs: min(size.MinGPUs, r.GPUs), MaxGPUs: max(size.MaxGPUs, r.GPUs)}
		hours[class] = append(hours[class], r.WaitHours())
	}
	for _, class := range slices.Sorted(maps.Keys(sizes)) {
		size := sizes[class]
		size.Waits = waitsOf(hours[class])
		s.BySize = append(s.BySize, size)
	}
	s.Waits, s.multiNode = waitsOf(all), waitsOf(multiNode)
	s.MultiNodeJobs, s.MultiNodeMeanWaitHours, s.MultiNodeMaxWaitHours = s.multiNode.Jobs, s.multiNode.Mean, s.multiNode.Max
	s.measureUse(loadOf(runs))
	return s
}

// level is the number of GPUs in use and of jobs that wait, from some time on.
type level struct {
	at            time.Time
	busy, waiting int
}

func loadOf(runs []Run) []level {
	var levels []level
	for i := range runs {
		r := &runs[i]
		queued := r.submitted()
		for _, turn := range r.Turns {
			levels, queued = append(levels, level{queued, 0, 1}, level{turn.Start, r.GPUs, -1}, level{turn.End, -r.GPUs, 0}), turn.End
		}
	}
	slices.SortStableFunc(levels, func(a, b level) int { return a.at.Compare(b.at) })
	for i := 1; i < len(levels); i++ {
		levels[i].busy += levels[i-1].busy
		levels[i].waiting += levels[i-1].waiting
	}
	return levels
}

func (s *Summary) measureUse(levels []level) {
	var used, usedBacklogged, backlogged float64
	for i := 1; i < len(levels); i++ {
		l, hours := levels[i-1], hoursBetween(levels[i-1].at, levels[i].at)
		share := float64(l.busy) / float64(s.Nodes*s.GPUsPerNode)
		s.SpanHours, used = s.SpanHours+hours, used+hours*share
		if l.waiting > 0 {
			backlogged, usedBacklogged = backlogged+hours, usedBacklogged+hours*share
		}
	}
	if s.SpanHours > 0 {
		s.GPUUtilisation = used / s.SpanHours
	}
	if backlogged > 0 {
		s.BackloggedGPUUtilisation = usedBacklogged / backlogged
	}
}

// Row is a line of the table of waits.
type Row struct {
	Label string
	Waits
}

// Rows has a line for each size, one for multi-node jobs if there are any, and one for all.
func (s Summary) Rows() (rows []Row) {
	for _, size := range s.BySize {
		label := fmt.Sprint(size.MinGPUs)
		if size.MaxGPUs > size.MinGPUs {
			label += fmt.Sprint("-", size.MaxGPUs)
		}
		rows = append(rows, Row{label, size.Waits})
	}
	if s.MultiNodeJobs > 0 {
		rows = append(rows, Row{"multi-node", s.multiNode})
	}
	return append(rows, Row{"all", s.Waits})
}

// Setting describes the cluster and the limits in a sentence.
func (s Summary) Setting() string {
	limits := "no limits declared"
	if s.Declare > 0 {
		limits = fmt.Sprintf("limits declared at %v times the duration", s.Declare)
	} else if s.Limited > 0 {
		limits = fmt.Sprintf("%d with the trace's own limits", s.Limited)
	}
	return fmt.Sprintf("%s on %s of %s, %s.", gang.Plural(s.Jobs, "job"), gang.Plural(s.Nodes, "node"), gang.Plural(s.GPUsPerNode, "GPU"), limits)
}

// Notes are the sentences that follow the table.
func (s Summary) Notes() []string {
	use := fmt.Sprintf("GPU utilisation: %.1f%% over %.1f hours", 100*s.GPUUtilisation, s.SpanHours)
	if s.Max > 0 {
		use += fmt.Sprintf(", %.1f%% while jobs wait", 100*s.BackloggedGPUUtilisation)
	}
	notes := []string{use + "."}
	if s.Evictions > 0 {
		notes = append(notes, fmt.Sprintf("%s, after which a job goes on where it stopped.", gang.Plural(s.Evictions, "eviction")))
	}
	if limit := "this cluster"; s.TooLarge > 0 {
		if len(s.ByTeam) > 0 {
			limit += " or a team's cap"
		}
		notes = append(notes, fmt.Sprintf("Left out: %s too large for %s.", gang.Plural(s.TooLarge, "job"), limit))
	}
	return notes
}

// WriteText prints the summary for a terminal.
func (s Summary) WriteText(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(table, "%s Waits are in hours.\n\nGPUS\tJOBS\tMEAN\tMEDIAN\tP95\tMAX\t\n", s.Setting())
	for _, row := range s.Rows() {
		fmt.Fprintf(table, "%s\t%d\t%.2f\t%.2f\t%.2f\t%.2f\t\n", row.Label, row.Jobs, row.Mean, row.Median, row.P95, row.Max)
	}
	if len(s.ByTeam) > 0 {
		fmt.Fprint(table, "\nTEAM\tJOBS\tMEAN\tMEDIAN\tP95\tMAX\tGPU-HOURS\tEVICTIONS\t\n")
	}
	for _, t := range s.ByTeam {
		fmt.Fprintf(table, "%s\t%d\t%.2f\t%.2f\t%.2f\t%.2f\t%.0f\t%d\t\n", t.Name, t.Jobs, t.Mean, t.Median, t.P95, t.Max, t.GPUHours, t.Evictions)
	}
	fmt.Fprintln(table)
	for _, note := range s.Notes() {
		fmt.Fprintln(table, note)
	}
	return table.Flush()
}
