package simulate_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/google/go-cmp/cmp"
	utf "golang.org/x/text/encoding/unicode"

	"github.com/muster/muster/internal/gang"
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
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff(want, got.Jobs); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func attempt(run string, started, seconds int) string {
	line, _ := json.Marshal(gang.AttemptLine{
		Namespace: "ns", Gang: "g", Run: run, Submitted: time.Unix(60, 0), Started: time.Unix(int64(started), 0), Seconds: float64(seconds), LimitSeconds: 600, GPUs: 8, Priority: 5,
	})
	return `{"level":"info","msg":"Attempt ended","attempt":` + string(line) + "}\n"
}

// formats has each job as "name user submitted duration limit GPUs priority", and then the notes.
var formats = map[string]string{
	"job_id,submit_time,run_time,gpu_num,time_limit,user,priority,gpu_type\na,1970-01-01 09:00:00+08:00,1-01:00:00,0.25,26:00:00,u1,-5,T4\nb,7200,60,8,,u2,,T4\n": "" +
		"a u1 1h0m0s 25h0m0s 26h0m0s 1 -5|b u2 2h0m0s 1m0s 0s 8 0|Ignored columns: gpu_type.|Rounded up to whole GPUs: 1 job.",

	"JobID|JobName|User|Submit|Elapsed|Timelimit|Priority|AllocTRES\n" +
		"101|say \"hi|u1|1970-01-01T10:00:00|02:00:00|30:00|999|cpu=64,gres/gpu:a100=16,gres/gpu=16,gres/gpumem=0\n" +
		"101.batch|batch||1970-01-01T10:00:05|02:00:00|||cpu=32,gres/gpu=8\n" +
		"102_1|x|u2|1970-01-01T11:00:00|1-01:00:00|UNLIMITED|1|gres/gpu:a=1,gres/gpu:b=2\n" +
		"103|x|u2|1970-01-01T11:00:00|00:00:00|Partition_Limit|1|\n104|x|u2|1970-01-01T11:00:00|00:01:00|10:00|1|cpu=1\n": "" +
		"101 u1 10h0m0s 2h0m0s 30m0s 16 0|102_1 u2 11h0m0s 25h0m0s 0s 3 0|Ignored columns: Priority.|Left out: 1 job that never ran.|Left out: 1 job with no gres/gpu.",

	`"JobID"|"Submit"|"Elapsed"|"AllocTRES"` + "\n" + `"1"|"1970-01-01T00:01:00"|"00:30"|"gres/gpu=2"`: "1  1m0s 30s 0s 2 0",

	"JobID|Submit|Elapsed|ReqTRES\n1|1970-01-01T00:01:00|00:00:30|gres/gpu=2\n2|1970-01-01T00:01:00|00:00:00|gres/gpu=64\n": "" +
		"1  1m0s 30s 0s 2 0|Left out: 1 job that never ran.",

	"1 0 0 60 8 -1 -1 8 -1 -1 1 -1 1 -1 1 -1 -1 -1\n": "" +
		"job 1  0s 1m0s 0s 8 0|Each processor counts as a GPU. Ignored fields: wait, CPU time, memory, status, group, queue, partition, preceding job, think time.",

	"; Version: 2.2\n1 0 0 3600 -1 -1 -1 8 7200 -1 1 7 1 -1 1 -1 -1 -1\n\n2 60 0 -1 16 -1 -1 16 -1 -1 5 2 1 -1 1 -1 -1 -1\n": "" +
		"job 1 u7 0s 1h0m0s 2h0m0s 8 0|Each processor counts as a GPU. Ignored fields: wait, CPU time, memory, status, group, queue, partition, preceding job, think time.|Left out: 1 job that never ran.",

	`{"level":"info","msg":"Starting"}` + "\n[pod/muster-0/muster] " + attempt("x", 100, 30) + attempt("x", 100, 30) + attempt("x", 200, 15) + attempt("y", 300, 1): "" +
		"ns/g ns 1m0s 45s 10m0s 8 5|ns/g ns 1m0s 1s 10m0s 8 5",
}

func TestReadTraceAsOperatorsHaveIt(t *testing.T) {
	for text, want := range formats {
		for _, text := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
			trace, err := simulate.ReadTrace(strings.NewReader(text))
			if err != nil {
				t.Fatalf("%s: %v", text, err)
			}
			var got []string
			for _, j := range trace.Jobs {
				got = append(got, fmt.Sprint(j.Name, " ", j.User, " ", j.Submitted, j.Duration, j.Limit, j.GPUs, j.Priority))
			}
			if got := strings.Join(append(got, trace.Notes...), "|"); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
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
	header + "a,0,02:30,1":                                 "hours and minutes, or minutes and seconds",
	header + "a,45352.375,1,1\nb,45353.375,1,1":            "a spreadsheet's dates",
	"priority," + header + "high,a,0,1,1":                  `column 1 (priority): "high"`,
	"1 0 0 1 1 -1 -1 1 1 -1 1 1 1 -1 1 -1 -1 -1\n2 0 0":    "line 2: 3 fields",
	"1 0 0 x 1 -1 -1 1 1 -1 1 1 1 -1 1 -1 -1 -1":           `line 1, field 4: "x"`,
	`{"level":"info","msg":"Starting"}`:                    `no line "Attempt ended"`,
	`{"level":"info","msg":"Attempt ended","att`:           "line 1: unexpected end",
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
	for text := range formats {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		trace, err := simulate.ReadTrace(strings.NewReader(text))
		if err != nil {
			if strings.ContainsFunc(err.Error(), unicode.IsControl) {
				t.Fatalf("control characters in %q", err)
			}
			return
		}
		jobs := trace.Jobs
		if slices.ContainsFunc(jobs, func(j simulate.Job) bool {
			return j.Name == "" || strings.ContainsFunc(j.Name, unicode.IsControl) || j.Submitted < 0 || j.Duration < 0 || j.GPUs < 0
		}) {
			t.Fatalf("accepted %+v", jobs)
		}
		page(t, jobs[:min(len(jobs), 20)], options(2, 2))
	})
}
