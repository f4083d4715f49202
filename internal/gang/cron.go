package gang

import (
	"errors"
	"time"

	cron "github.com/netresearch/go-cron"
	cronjob "github.com/robfig/cron/v3"
)

// calendar gives the times of an expression that are next after and last before some time.
type calendar interface {
	Next(time.Time) time.Time
	Prev(time.Time) time.Time
}

// parseCron lets the CronJob controller's own parser say what an expression means. The other
// library can also look back in time, and reads a few forms more, such as 7 for Sunday.
func parseCron(text string) (calendar, error) {
	var spec *cron.SpecSchedule
	switch parsed, _ := cronjob.ParseStandard(text); s := parsed.(type) { // The second parser words the error.
	case cronjob.ConstantDelaySchedule:
		return every(s.Delay), nil
	case *cronjob.SpecSchedule:
		spec = &cron.SpecSchedule{Second: s.Second, Minute: s.Minute, Hour: s.Hour, Dom: s.Dom, Month: s.Month, Dow: s.Dow}
	default:
		parsed, err := cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor).Parse(text)
		if err != nil {
			return nil, err
		}
		if spec, _ = parsed.(*cron.SpecSchedule); spec == nil {
			return nil, errors.New("it names no time of day")
		}
	}
	// As in a CronJob, either of two restricted day fields may match. February 29 can be eight years off.
	spec.Location, spec.DowOrDom, spec.MaxSearchYears = time.UTC, true, 9
	return spec, nil
}

// every is @every. A window has no memory, so it counts from midnight and not from when it was made.
type every time.Duration

func (e every) Next(t time.Time) time.Time { return t.Truncate(time.Duration(e)).Add(time.Duration(e)) }

func (e every) Prev(t time.Time) time.Time { return t.Add(-1).Truncate(time.Duration(e)) }
