package simulate

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	year = 365 * 24 * time.Hour
	// maxInstant leaves room for Unix times.
	maxInstant  = 130 * year
	maxDuration = 10 * year
	maxGPUs     = 1 << 20
)

// numberStyle reads numbers as a spreadsheet displays them.
type numberStyle struct {
	// decimal is '.' or ',', or 0 if the file does not tell.
	decimal byte
	slurm   bool
}

var (
	plainNumber = regexp.MustCompile(`^\+?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
	// eitherWay is a thousand times more in one country than in another.
	eitherWay    = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`)
	commaGroups  = regexp.MustCompile(`^[1-9]\d{0,2}(,\d{3})+(\.\d+)?$`)
	pointGroups  = regexp.MustCompile(`^[1-9]\d{0,2}(\.\d{3})+(,\d+)?$`)
	spacedGroups = regexp.MustCompile(`^[1-9]\d{0,2}([ '\x{a0}\x{202f}]\d{3})+([.,]\d+)?$`)
	groupSpaces  = strings.NewReplacer(" ", "", "'", "", "\u00a0", "", "\u202f", "")
)

// learn takes the decimal mark from the first number that shows it.
func (s *numberStyle) learn(text string) {
	last := strings.LastIndexAny(text, ".,")
	switch {
	case s.decimal != 0 || last < 0 || strings.Contains(text, ":") || eitherWay.MatchString(text):
	case strings.Count(text, text[last:last+1]) == 1:
		s.decimal = text[last]
	case text[last] == '.':
		s.decimal = ','
	default:
		s.decimal = '.'
	}
}

// number is NaN for text that is no number of 0 or more.
func (s numberStyle) number(text string) (float64, error) {
	switch {
	case !strings.ContainsAny(text, ",. '\u00a0\u202f"):
	case s.decimal == 0 && eitherWay.MatchString(text):
		return 0, errors.New("the mark may stand for thousands or for decimals: save the numbers without grouping, or with other than three decimals")
	case spacedGroups.MatchString(text):
		text = groupSpaces.Replace(text)
	case s.decimal == ',' && pointGroups.MatchString(text):
		text = strings.ReplaceAll(text, ".", "")
	case s.decimal == '.' && commaGroups.MatchString(text):
		text = strings.ReplaceAll(text, ",", "")
	}
	text = strings.Replace(text, ",", ".", 1)
	if value, err := strconv.ParseFloat(text, 64); err == nil && plainNumber.MatchString(text) {
		return value, nil
	}
	return math.NaN(), nil
}

func (s numberStyle) seconds(text string, most time.Duration) (time.Duration, error) {
	value, err := s.number(text)
	switch {
	case err != nil:
		return 0, err
	case value <= most.Seconds():
		return time.Duration(value * float64(time.Second)).Round(time.Millisecond), nil
	}
	return 0, fmt.Errorf("expected a number of seconds from 0 to %d", most/time.Second)
}

// clockTime is a length as Slurm prints it: [days-][hours:]minutes:seconds.
var clockTime = regexp.MustCompile(`^(?:(\d{1,4})-)?(?:(\d{1,5}):)?([0-5]?\d):([0-5]\d(?:\.\d+)?)$`)

// length also takes 02:00:00 and 1-02:00:00. Without its hours, a spreadsheet would mean something else by it than Slurm.
func (s numberStyle) length(text string) (time.Duration, error) {
	parts := clockTime.FindStringSubmatch(text)
	if parts == nil {
		return s.seconds(text, maxDuration)
	}
	if parts[2] == "" && !s.slurm {
		return 0, errors.New("this may be hours and minutes, or minutes and seconds: write 02:30:00")
	}
	var length time.Duration
	for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
		n, _ := strconv.ParseFloat(parts[i+1], 64) // A part that is missing is 0.
		length += time.Duration(n * float64(unit))
	}
	return min(length, maxDuration).Round(time.Millisecond), nil
}

// instant also takes a date and time, in UTC unless it says otherwise.
func (s numberStyle) instant(text string) (time.Duration, error) {
	if strings.Contains(text, ":") {
		for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05 -0700", "2006-01-02T15:04:05", "2006-01-02 15:04"} {
			if t, err := time.Parse(layout, text); err == nil && !t.Before(epoch) && t.Before(epoch.Add(maxInstant)) {
				return t.Sub(epoch), nil
			}
		}
		return 0, errors.New("expected seconds, or a time such as 2024-03-01 14:30:00")
	}
	return s.seconds(text, maxInstant)
}

func (s numberStyle) count(text string) (float64, error) {
	value, err := s.number(text)
	if err == nil && (math.IsNaN(value) || value > maxGPUs) {
		err = fmt.Errorf("expected a number from 0 to %d", maxGPUs)
	}
	return value, err
}

// priority is 0 for an empty cell.
func (s numberStyle) priority(text string) (int32, error) {
	digits, negative := strings.CutPrefix(cmp.Or(text, "0"), "-")
	value, err := s.number(digits)
	if err == nil && (value != math.Trunc(value) || value > 1e9) {
		err = errors.New("expected a whole number from -1000000000 to 1000000000")
	}
	if negative {
		value = -value
	}
	return int32(value), err
}
