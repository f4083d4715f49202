package simulate

import (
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

// instant also takes a date and time, in UTC unless it says otherwise.
func (s numberStyle) instant(text string) (time.Duration, error) {
	if strings.Contains(text, ":") {
		for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04"} {
			if t, err := time.Parse(layout, text); err == nil && !t.Before(epoch) && t.Before(epoch.Add(maxInstant)) {
				return t.Sub(epoch), nil
			}
		}
		return 0, errors.New("expected seconds, or a time such as 2024-03-01 14:30:00")
	}
	return s.seconds(text, maxInstant)
}

func (s numberStyle) count(text string) (int, error) {
	value, err := s.number(text)
	switch {
	case err != nil:
		return 0, err
	case value <= maxGPUs && value == math.Trunc(value):
		return int(value), nil
	}
	return 0, fmt.Errorf("expected a whole number from 0 to %d", maxGPUs)
}
