package gang

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/xhit/go-str2duration/v2"
	"k8s.io/apimachinery/pkg/util/validation"
)

// The readers below give the fallback for a key that is absent or wrong, and
// note what was wrong.

func (s *settings) word(key, fallback string) string {
	text, ok := s.values[key]
	if !ok {
		return fallback
	}
	return strings.ToLower(text)
}

func oneOf[T ~string](s *settings, key string, fallback T, valid ...T) T {
	value := T(s.word(key, string(fallback)))
	if !s.has(key) || slices.Contains(valid, value) {
		return value
	}
	names := make([]string, len(valid))
	for i, v := range valid {
		names[i] = string(v)
	}
	s.problems = append(s.problems, NotOneOf(key, s.values[key], names))
	return fallback
}

func (s *settings) number(key string, least, most, fallback int) int {
	text, ok := s.values[key]
	if !ok {
		return fallback
	}
	n, ok := numberIn(text, least, most)
	if !ok {
		s.fail(key, "%s is not a whole number from %d to %d", Quote(text), least, most)
		return fallback
	}
	return n
}

func numberIn(text string, least, most int) (int, bool) {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	return n, err == nil && least <= n && n <= most
}

// maxDuration leaves room to add a duration to a time, or two together, without overflow.
const maxDuration = 10 * 365 * 24 * time.Hour

// spacedUnit lets "1h 30m" through. The space in "1 30m" is beside no unit, so it stays and is refused.
var spacedUnit = regexp.MustCompile(`[\s\pZ]*(\pL+)[\s\pZ]*`)

func (s *settings) duration(key string, least, fallback time.Duration) time.Duration {
	text, ok := s.values[key]
	if !ok {
		return fallback
	}
	d, err := ParseDuration(text, least)
	if err != nil {
		s.fail(key, "%s", err)
		return fallback
	}
	return d
}

// ParseDuration reads a duration as users write it.
func ParseDuration(text string, least time.Duration) (time.Duration, error) {
	d, err := str2duration.ParseDuration(spacedUnit.ReplaceAllString(strings.ToLower(text), "$1"))
	switch {
	case err != nil:
		return 0, fmt.Errorf("%s is not a duration such as 90s, 1h30m or 2d", Quote(text))
	case d < least || d > maxDuration:
		return 0, fmt.Errorf("%s is not a duration from %s to 3650d", Quote(text), least)
	}
	return d, nil
}

// list splits at commas and drops empty items, which templates tend to leave.
func (s *settings) list(key string, most int) []string {
	text, ok := s.values[key]
	if !ok {
		return nil
	}
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		if len(items) == most {
			s.fail(key, "more than the limit of %d", most)
			return nil
		}
		items = append(items, item)
	}
	if len(items) == 0 {
		s.fail(key, "is empty: give it a value or remove it")
	}
	return items
}

func (s *settings) nodeLabels(key string, most int) []string {
	labels := s.list(key, most)
	for i, label := range labels {
		if len(validation.IsQualifiedName(label)) > 0 {
			s.fail(key, "%s is not the key of a node label, such as topology.kubernetes.io/zone", Quote(label))
		} else if slices.Contains(labels[:i], label) {
			s.fail(key, "%s is named twice", Quote(label))
		}
	}
	return labels
}

// roles leaves out a role with no members, so that a chart may write ps=0.
func (s *settings) roles() []Role {
	var roles []Role
	var names []string
	total := 0
	for _, item := range s.list(KeyRoles, MaxRoles) {
		name, text, _ := strings.Cut(item, "=")
		name = strings.ToLower(strings.TrimSpace(name))
		count, ok := numberIn(text, 0, MaxSize)
		switch {
		case !ok || len(validation.IsDNS1123Label(name)) > 0:
			s.fail(KeyRoles, "%s is not name=count, as in ps=2,worker=4, with a count of at most %d", Quote(item), MaxSize)
		case slices.Contains(names, name):
			s.fail(KeyRoles, "%s is named twice", Quote(name))
		case name == SuccessAll || name == SuccessLeader && (total > 0 || count > 1):
			s.fail(KeyRoles, "%s has another meaning in %s: name the role differently", Quote(name), KeySuccess)
		default:
			names, total = append(names, name), total+count
			if count > 0 {
				roles = append(roles, Role{Name: name, Count: count})
			}
			continue
		}
		return nil
	}
	if len(names) > 0 && (total < 1 || total > MaxSize) {
		s.fail(KeyRoles, "they add up to %d pods, and a gang has from 1 to %d", total, MaxSize)
		return nil
	}
	return roles
}

func (s *settings) hosts() []string {
	var hosts []string
	for _, item := range s.list(KeyHosts, MaxSize) {
		host, text, counted := strings.Cut(item, "=")
		host = strings.TrimSpace(host)
		count, ok := 1, true
		if counted {
			count, ok = numberIn(text, 1, MaxSize)
		}
		if !ok || !isHostname(host) {
			s.fail(KeyHosts, "%s is not host or host=count, as in a=2,b=2 or a,a,b,b, with a count from 1 to %d", Quote(item), MaxSize)
			return nil
		}
		if len(hosts)+count > MaxSize {
			s.fail(KeyHosts, "more than the limit of %d", MaxSize)
			return nil
		}
		hosts = slices.Grow(hosts, count)
		for range count {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// isHostname checks a label value's length and letters. The API's own check is
// a regular expression, too slow for 8,192 hosts on each update of each member.
func isHostname(host string) bool {
	return host != "" && len(host) <= validation.LabelValueMaxLength && !strings.ContainsFunc(host, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '.' && r != '_'
	})
}

func (s *settings) probe() *Probe {
	const longest = 1024
	text, ok := s.values[KeyProgress]
	if !ok {
		return nil
	}
	number, path, _ := strings.Cut(text, "/")
	port, ok := numberIn(number, 1, 65535)
	path = "/" + strings.TrimSpace(path)
	_, err := url.ParseRequestURI(path)
	if !ok || err != nil || len(path) > longest || strings.ContainsAny(path, " #") {
		s.fail(KeyProgress, "%s is not port/path, as in 8080/progress", Quote(text))
		return nil
	}
	return &Probe{Port: port, Path: path}
}

func (s *settings) window() *Window {
	if !s.has(KeyStart) && !s.has(KeyStop) {
		return nil
	}
	before := len(s.problems)
	w := &Window{Start: s.cron(KeyStart, KeyStop), Stop: s.cron(KeyStop, KeyStart)}
	if len(s.problems) == before && !w.everOpens() {
		s.fail(KeyStart, "each start falls on a %s, so the window never opens", KeyStop)
	}
	return w
}

func (s *settings) cron(key, partner string) string {
	if !s.has(key) {
		s.fail(key, "required with %s", partner)
		return ""
	}
	text := strings.Join(strings.Fields(s.values[key]), " ")
	if _, err := parseSchedule(text); err != nil {
		s.fail(key, `%s is not a cron expression such as "CRON_TZ=Europe/Berlin 0 22 * * 1-5": %s`, Quote(text), PlainText(err.Error(), 120))
	}
	return text
}
