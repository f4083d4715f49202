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
	// decimalComma is possible where the comma does not separate cells.
	decimalComma bool
}

var (
	plainNumber  = regexp.MustCompile(`^\+?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
	commaGroups  = regexp.MustCompile(`^[1-9]\d{0,2}(,\d{3})+(\.\d+)?$`)
	pointGroups  = regexp.MustCompile(`^[1-9]\d{0,2}((\.\d{3})+,\d+|(\.\d{3}){2,})$`)
	spacedGroups = regexp.MustCompile(`^[1-9]\d{0,2}([ '\x{a0}\x{202f}]\d{3})+([.,]\d+)?$`)
	groupSpaces  = strings.NewReplacer(" ", "", "'", "", "\u00a0", "", "\u202f", "")
)

var errAmbiguous = errors.New("the comma may mark thousands or decimals: write the number without grouping, or with a decimal point")

// number is NaN for text that is no number of 0 or more.
func (s numberStyle) number(text string) (float64, error) {
	switch {
	case !strings.ContainsAny(text, ",. '\u00a0\u202f"):
	case spacedGroups.MatchString(text):
		text = groupSpaces.Replace(text)
	case pointGroups.MatchString(text):
		text = strings.ReplaceAll(text, ".", "")
	case commaGroups.MatchString(text):
		if s.decimalComma && strings.Count(text, ",") == 1 && !strings.Contains(text, ".") {
			return 0, errAmbiguous
		}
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
