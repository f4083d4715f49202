package gang_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	cronjob "github.com/robfig/cron/v3"

	"github.com/muster/muster/internal/gang"
)

func instant(t *testing.T, text string) time.Time {
	t.Helper()
	at, err := time.Parse("2006-01-02 15:04:05 -07", text)
	if err != nil {
		t.Fatal(err)
	}
	return at
}

func TestWindowAt(t *testing.T) {
	// Berlin skips 02:00 to 03:00 on 28 March 2027, and repeats it on 31 October.
	const berlin = "CRON_TZ=Europe/Berlin "
	for name, c := range map[string]struct {
		start, stop, now string
		open             bool
		until            string
	}{
		"before the start":        {"0 22 * * *", "0 6 * * *", "2027-01-04 21:59:59.9 +00", false, "2027-01-04 22:00:00 +00"},
		"at the start":            {"0 22 * * *", "0 6 * * *", "2027-01-04 22:00:00 +00", true, "2027-01-05 06:00:00 +00"},
		"at the stop":             {"0 22 * * *", "0 6 * * *", "2027-01-05 06:00:00 +00", false, "2027-01-05 22:00:00 +00"},
		"UTC, whatever now's is":  {"0 22 * * *", "0 6 * * *", "2027-01-04 23:00:00 +09", false, "2027-01-04 22:00:00 +00"},
		"starts with no stop":     {"0 22 * * *", "0 6 * * Mon-Fri", "2027-01-09 12:00:00 +00", true, "2027-01-11 06:00:00 +00"},
		"a stop wins over a tie":  {"0 8 * * *", "0 8 * * 6,0", "2027-01-09 09:00:00 +00", false, "2027-01-11 08:00:00 +00"},
		"either day field":        {"0 0 13 * 5", "0 1 * * *", "2027-01-09 09:00:00 +00", false, "2027-01-13 00:00:00 +00"},
		"a leap day":              {"0 0 29 2 *", "0 0 1 3 *", "2097-01-01 00:00:00 +00", false, "2104-02-29 00:00:00 +00"},
		"two zones":               {"CRON_TZ=Asia/Tokyo 0 9 * * *", "TZ=America/New_York 0 9 * * *", "2027-01-04 01:00:00 +00", true, "2027-01-04 14:00:00 +00"},
		"a short night":           {berlin + "0 22 * * *", berlin + "0 6 * * *", "2027-03-27 23:00:00 +01", true, "2027-03-28 06:00:00 +02"},
		"a skipped start":         {berlin + "30 2 * * *", berlin + "0 6 * * *", "2027-03-28 01:00:00 +01", false, "2027-03-28 03:00:00 +02"},
		"after a skipped stop":    {berlin + "0 22 * * *", berlin + "30 2 * * *", "2027-03-28 03:00:00 +02", false, "2027-03-28 22:00:00 +02"},
		"a skipped pause":         {berlin + "40 2 * * *", berlin + "10 2 * * *", "2027-03-28 01:00:00 +01", true, "2027-03-29 02:10:00 +02"},
		"a repeated start":        {berlin + "30 2 * * *", berlin + "0 6 * * *", "2027-10-31 02:15:00 +01", true, "2027-10-31 06:00:00 +01"},
		"a repeated window, once": {berlin + "10 2 * * *", berlin + "40 2 * * *", "2027-10-31 02:20:00 +01", false, "2027-11-01 02:10:00 +01"},
		"an interval":             {"@every 6h", "0 1,7,13,19 * * *", "2027-01-04 08:00:00 +00", false, "2027-01-04 12:00:00 +00"},
		"a skipped midnight":      {"CRON_TZ=America/Santiago @daily", "CRON_TZ=America/Santiago 0 6 * * *", "2024-09-07 12:00:00 -04", false, "2024-09-08 01:00:00 -03"},
	} {
		t.Run(name, func(t *testing.T) {
			w := mustParse(t, keyed("start:"+c.start, "stop:"+c.stop)).Window
			if open, until := w.At(instant(t, c.now)); open != c.open || !until.Equal(instant(t, c.until)) {
				t.Errorf("open %t until %v, want %t until %s", open, until, c.open, c.until)
			}
		})
	}
}

// TestWindowAgreesWithAWalk keeps a switch that each new reading of the wall
// clock may flip, a quarter of an hour at a time across changes of the clocks.
func TestWindowAgreesWithAWalk(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, change := range map[string]string{
		"Europe/Berlin": "2027-03-28", "America/New_York": "2027-11-07", "Australia/Lord_Howe": "2027-04-04", "Pacific/Apia": "2011-12-30", "Asia/Kathmandu": "2028-12-31",
	} {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		wall := func(at time.Time) time.Time {
			_, offset := at.In(zone).Zone()
			return at.UTC().Add(time.Duration(offset) * time.Second)
		}
		for range 10 {
			start := random.IntN(16)
			stop := (start + 1 + random.IntN(15)) % 16
			cron := func(quarter int) string { return fmt.Sprintf("CRON_TZ=%s %d %d * * *", name, quarter%4*15, quarter/4) }
			w := gang.Window{Start: cron(start), Stop: cron(stop)}

			now := instant(t, change+" 00:00:00 +00").Add(-72 * time.Hour)
			shown, want := wall(now), false
			var wasOpen bool
			var promised time.Time
			for step := range 5 * 24 * 4 {
				for now = now.Add(15 * time.Minute); shown.Before(wall(now)); {
					shown = shown.Add(15 * time.Minute)
					quarter := shown.Hour()*4 + shown.Minute()/15
					want = quarter == start || want && quarter != stop
				}
				if step < 25*4 {
					continue // The switch has yet to see both a start and a stop.
				}
				open, until := w.At(now)
				if open != want || !promised.IsZero() && (open != wasOpen) != now.Equal(promised) {
					t.Fatalf("%+v at %v: open %t, want %t; a change was promised for %v", w, now.In(zone), open, want, promised.In(zone))
				}
				wasOpen, promised = open, until
			}
		}
	}
}

func TestAWindowTakesWhatACronJobTakes(t *testing.T) {
	for _, text := range []string{
		"0 */24 * * *", "*/60 * * * *", "5/20 3 * * *", "0 0 */31 * *", "0 0 1 */12 *", "0 0 ? * MON-fri", "0 9 1,15 * 3",
		"0 9 */2 * 3", "0 0 29 FEB *", "0 0 * * */7", "@midnight", "@annually", "@weekly",
	} {
		reference, err := cronjob.ParseStandard("TZ=UTC " + text)
		if err != nil {
			t.Fatal(err)
		}
		// The stop is a minute that no start has, so the window is shut just after it.
		w := mustParse(t, keyed("start:"+text, "stop:59 * * * *")).Window
		for now := instant(t, "2027-01-01 00:59:30 +00"); now.Year() == 2027; now = now.Add(331 * time.Hour) {
			if open, until := w.At(now); open || !until.Equal(reference.Next(now)) {
				t.Errorf("%s at %v: open %t until %v, want shut until %v", text, now, open, until, reference.Next(now))
			}
		}
	}
}
