package screen

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func row(cells ...string) (texts []Text) {
	for _, c := range cells {
		texts = append(texts, Plain.Of(c))
	}
	return texts
}

func TestTable(t *testing.T) {
	long := "sixteen of seventeen pods fit: short of one GPU"
	for name, c := range map[string]struct {
		width    int
		overflow Overflow
		rows     [][]Text
		want     string
	}{
		"columns align, and no line ends in spaces": {
			rows: [][]Text{row("llama", "x"), row("a", "")},
			want: "NAME    WHY\nllama   x\na\n",
		},
		"a wide character takes two columns and an accent none": {
			rows: [][]Text{row("訓練中", "x"), row("e\u0301", "y")},
			want: "NAME     WHY\n訓練中   x\ne\u0301        y\n",
		},
		"a pipe gets the whole line": {
			overflow: Cut, rows: [][]Text{row("a", long)},
			want: "NAME   WHY\na      " + long + "\n",
		},
		"a terminal gets as much as fits": {
			width: 30, overflow: Cut, rows: [][]Text{row("a", long)},
			want: "NAME   WHY\na      sixteen of seventeen p…\n",
		},
		"wrapped text stays in its column": {
			width: 33, overflow: Wrap, rows: [][]Text{row("a", long)},
			want: "NAME   WHY\na      sixteen of seventeen pods\n       fit: short of one GPU\n",
		},
		"a command is not broken": {
			width: 30, overflow: Wrap, rows: [][]Text{row("a", "run `muster logs llama -n research` now")},
			want: "NAME   WHY\na      run\n       `muster logs llama -n research`\n       now\n",
		},
		"control characters are not passed on": {
			rows: [][]Text{row("a", "x\x1b[2J\u009b\r\ny")},
			want: "NAME   WHY\na      x [2J   y\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			table := Table{Header: []string{"NAME", "WHY"}, Overflow: c.overflow}
			table.Print(&Screen{Out: &out, Width: c.width}, c.rows...)
			if diff := cmp.Diff(c.want, out.String()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestLaterRowsLineUpAndColourTakesNoRoom(t *testing.T) {
	var out strings.Builder
	s, table := &Screen{Out: &out, Colour: true}, Table{}
	table.Print(s, row("Assembling", "a"))
	table.Print(s, []Text{Red.Of("Failed"), Plain.Of("b")})
	if diff := cmp.Diff("Assembling   a\n\x1b[31mFailed\x1b[0m       b\n", out.String()); diff != "" {
		t.Error(diff)
	}
}

type fullDisk struct{ writes int }

var errFull = errors.New("no space left")

func (d *fullDisk) Write([]byte) (int, error) {
	d.writes++
	return 0, errFull
}

func TestAFailedWriteIsRemembered(t *testing.T) {
	var disk fullDisk
	s := New(&disk)
	s.Line(Plain.Of("one"))
	s.Line(Plain.Of("two"))
	if !errors.Is(s.Err(), errFull) || disk.writes != 1 {
		t.Errorf("got %v after %d writes, want the first write's error", s.Err(), disk.writes)
	}
}
