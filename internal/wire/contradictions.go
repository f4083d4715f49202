package wire

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
)

// Count is how many pods a gang has, and how many of them are made from one template.
type Count struct{ Gang, Template int }

// Contradictions finds the user's variables and flags under which the members would train apart, or wait for ever.
// Those that a script may yet override, which Muster cannot see into, are only doubts.
func Contradictions(pod *corev1.Pod, spec *gang.Spec, n Count) (problems gang.Problems, doubts []string) {
	f := frameworkOf(spec)
	for i := range pod.Spec.Containers {
		c := &pod.Spec.Containers[i]
		if n.Gang <= 1 || !slices.Contains(spec.Counted, c.Name) {
			continue
		}
		r := &review{Count: n, spec: spec, user: userEntries(c.Env), command: commandOf(c)}
		r.joinsOthers = slices.ContainsFunc(f.addresses, func(name string) bool { entry, own := r.user[name]; return own && !isLoopback(entry.Value) })
		var found []string
		if f.launchers {
			found = r.flags()
		} else {
			r.launches = nil
		}
		for _, text := range slices.Concat(found, r.variables(f)) {
			if text = fmt.Sprintf("container %s: %s", gang.Quote(c.Name), text); len(r.launches) > 0 || r.runsPython() {
				problems = append(problems, errors.New(text))
			} else {
				doubts = append(doubts, text+", unless its script overrides that")
			}
		}
	}
	return problems, doubts
}

// review is the look at one container.
type review struct {
	Count
	command
	spec *gang.Spec
	user map[string]corev1.EnvVar
	// joinsOthers reports that the user names the master, so that the world may be larger than the gang.
	joinsOthers bool
}

// flags finds nothing if any one of the command's launches is right.
func (r *review) flags() (found []string) {
	for _, l := range r.launches {
		var wrong []string
		note := func(flag, why string) {
			if why != "" {
				wrong = append(wrong, fmt.Sprintf("%s --%s %s", l.name, gang.PlainText(flag+"="+l.flags[flag], 80), why))
			}
		}
		if _, alone := l.flags["standalone"]; alone {
			wrong = append(wrong, fmt.Sprintf("%s --standalone keeps each of the %d pods to itself: remove the flag, or write %s: none if they are to work apart", l.name, r.Gang, gang.KeyFramework))
		}
		note(l.size, r.wrongPods(l.flags[l.size]))
		if !r.ranksAreChosen() {
			note(l.rank, r.wrongRank(l.flags[l.rank]))
		}
		for _, flag := range l.address {
			if flag != "master-addr" || !l.mentions("rdzv-endpoint") {
				note(flag, r.wrongAddress(l.flags[flag]))
			}
		}
		if len(wrong) == 0 {
			return nil
		}
		found = wrong
	}
	return found
}

func (r *review) variables(f *framework) (found []string) {
	check := func(names []string, wrong func(string) string, flags func(*launcher) []string) {
		for _, name := range names {
			if why := wrong(r.user[name].Value); why != "" && !r.resets(name) && r.reaches(name, flags) {
				found = append(found, fmt.Sprintf("%s %s", gang.PlainText(name+"="+r.user[name].Value, 80), why))
			}
		}
	}
	if !r.ranksAreChosen() {
		check(f.ranks, r.wrongRank, func(l *launcher) []string { return []string{l.rank} })
	}
	check(f.sizes, r.wrongPods, func(l *launcher) []string { return []string{l.size} })
	check(f.worldSizes, r.wrongProcesses, func(l *launcher) []string { return []string{l.size} })
	check(f.addresses, r.wrongAddress, func(l *launcher) []string { return l.address })
	return found
}

// reaches reports whether a variable has any effect under the command's launchers.
func (r *review) reaches(name string, flags func(*launcher) []string) bool {
	if len(r.launches) == 0 {
		return !strings.HasPrefix(name, "PET_") || !r.runsPython()
	}
	// RANK and WORLD_SIZE count processes, and so say nothing of pods that have several.
	if (name == "RANK" || name == "WORLD_SIZE") && !isSingle(r.spec, r.user) {
		return false
	}
	twin := "PET_" + name
	switch name {
	case "RANK":
		twin = "PET_NODE_RANK"
	case "WORLD_SIZE":
		twin = "PET_NNODES"
	}
	if _, own := r.user[twin]; own || r.resets(twin) {
		return false
	}
	return !slices.ContainsFunc(r.launches, func(l launch) bool { return !l.readsEnv || l.mentions(flags(l.launcher)...) })
}

func (r *review) ranksAreChosen() bool {
	return len(r.launches) > 0 && (r.spec.Elastic() || usesRendezvous(r.command, r.user))
}

func (r *review) wrongRank(value string) string {
	if _, err := strconv.Atoi(strings.TrimSpace(value)); err != nil || r.Template <= 1 {
		return ""
	}
	return fmt.Sprintf("gives all %d pods the same rank: remove it, or write $(MUSTER_RANK)", r.Template)
}

// wrongPods takes a number or torchrun's range.
func (r *review) wrongPods(value string) string {
	from, to, isRange := strings.Cut(strings.TrimSpace(value), ":")
	if !isRange {
		to = from
	}
	least, badLeast := strconv.Atoi(from)
	most, badMost := strconv.Atoi(to)
	if badLeast != nil || badMost != nil || most >= r.Gang && (least <= r.Gang || r.joinsOthers) || r.spec.Elastic() && most > 1 || len(r.spec.Roles) > 1 && most > 1 {
		return ""
	}
	return r.disagrees()
}

func (r *review) wrongProcesses(value string) string {
	n, err := strconv.Atoi(strings.TrimSpace(value))
	if err != nil || n >= r.Gang && (n%r.Gang == 0 || r.joinsOthers) || n > 1 && (r.spec.Elastic() || r.Template < r.Gang) {
		return ""
	}
	return r.disagrees()
}

func (r *review) disagrees() string {
	return fmt.Sprintf("does not match the gang's %d pods: remove it, or write $(MUSTER_SIZE)", r.Gang)
}

func (r *review) wrongAddress(value string) string {
	if !isLoopback(value) || r.Template <= 1 {
		return ""
	}
	return "has each pod look for the master in itself: remove it, or write $(MUSTER_MASTER_ADDR)"
}

// isLoopback takes a host with or without a port.
func isLoopback(address string) bool {
	host, _, err := net.SplitHostPort(strings.TrimSpace(address))
	if err != nil {
		host = strings.TrimSpace(address)
	}
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && (ip.IsLoopback() || ip.IsUnspecified())
}
