package simulate_test

import (
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/google/go-cmp/cmp"
	utf "golang.org/x/text/encoding/unicode"

	"github.com/muster/muster/internal/simulate"
)

const (
	header = "job_id,submission_time,duration,num_gpu\n"
	plain  = header + "café,0,1200.5,1\nb,60,30,16\n"
)

func spellings() map[string]string {
	utf16, _ := utf.UTF16(utf.LittleEndian, utf.UseBOM).NewEncoder().String(strings.ReplaceAll(plain, ",", "\t"))
	return map[string]string{
		"plain":                         plain,
		"BOM and CRLF":                  "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"CR alone":                      strings.ReplaceAll(plain, "\n", "\r"),
		"UTF-16 with tabs":              utf16,
		"semicolons and decimal commas": "sep=;\njob_id;submission_time;duration;num_gpu\ncafé;0;1.200,5;1\nb;60,0;30;16,0\n",
		"a row of totals":               plain + "Total,,1230.5,17\n",
		"three decimals":                "job_id;submission_time;duration;num_gpu\ncafé;0;1200,500;1\nb;60,000;30,000;16\n",
		"grouped digits":                header + "café,0,\"1,200.5\",1\nb,6E1,30,16.0\n",
		"a title and empty rows":        "Jobs; March, \"all\n,,,\n\n" + header + ",,,\ncafé,0,1200.5,1\n\n b , 60 , 30 , 16 ,\n,,,",
		"other headings, order, case":   "GPUs,Owner,Duration (s),Job ID,SUBMISSION TIME\n16,x,30,b,60\n1,y,1200.5,café,0\n",
		"dates":                         header + "café,1970-01-01 00:00:00,1200.5,1\nb,1970-01-01T01:01:00+01:00,30,16\n",
	}
}

func TestReadTraceAsSpreadsheetsSaveIt(t *testing.T) {
	want := []simulate.Job{{Name: "café", Duration: 1200500 * time.Millisecond, GPUs: 1}, {Name: "b", Submitted: time.Minute, Duration: 30 * time.Second, GPUs: 16}}
	for name, text := range spellings() {
		got, err := simulate.ReadTrace(strings.NewReader(text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

var mistakes = map[string]string{
	"":                                    "no header",
	"a,0,60,1\n":                          "no header",
	header + "caf\xe9,0,1,1":              "save the file as UTF-8",
	header:                                "no jobs after the header on line 1",
	"title\njob_id,duration,num_gpu\n":    "line 2: the header has no column submission_time",
	"duration," + header:                  "line 1: two columns are named duration",
	"title\n\n" + header + "\na,0,soon,1": `line 5, column 3 (duration): "soon": expected a number of seconds`,
	header + "\"two\nlines\",0,1,1\nb,-5,1,1":              `line 4, column 2 (submission_time): "-5"`,
	header + "a,0,NaN,1":                                   `column 3 (duration): "NaN"`,
	header + "a,0,1e30,1":                                  "from 0 to 315360000",
	header + "a,0,0x10,1":                                  `column 3 (duration): "0x10"`,
	header + "a,0,1,0.5":                                   `column 4 (num_gpu): "0.5": expected a whole number`,
	header + "a,0,1":                                       `line 2, column 4 (num_gpu): ""`,
	header + "a,0,1,200,8":                                 "line 2, column 5: more values than the header has columns",
	header + "a,0,1,1\n\"b,0,1,1\nc,0,1,1":                 "line 3: ",
	header + "a,3/1/24 14:30,1,1":                          "a time such as 2024-03-01 14:30:00",
	header + "a,0,\x1b[2J,1":                               `"[2J"`,
	strings.ReplaceAll(header, ",", ";") + "a;0;1,200;1\n": "thousands or for decimals",
	strings.ReplaceAll(header, ",", ";") + "a;0;1.200;1\n": "thousands or for decimals",
}

func TestReadTraceNamesTheMistake(t *testing.T) {
	for text, want := range mistakes {
		if _, err := simulate.ReadTrace(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzReadTrace(f *testing.F) {
	for _, text := range spellings() {
		f.Add(text)
	}
	for text := range mistakes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		jobs, err := simulate.ReadTrace(strings.NewReader(text))
		if err != nil {
			if strings.ContainsFunc(err.Error(), unicode.IsControl) {
				t.Fatalf("control characters in %q", err)
			}
			return
		}
		if slices.ContainsFunc(jobs, func(j simulate.Job) bool {
			return j.Name == "" || strings.ContainsFunc(j.Name, unicode.IsControl) || j.Submitted < 0 || j.Duration < 0 || j.GPUs < 0
		}) {
			t.Fatalf("accepted %+v", jobs)
		}
		page(t, jobs[:min(len(jobs), 20)], options(2, 2))
	})
}
