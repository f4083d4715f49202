package queue_test

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/muster/muster/internal/queue"
)

func TestBadFlagsAreNamed(t *testing.T) {
	for arg, want := range map[string]string{
		"--priority-ageing=NaN":           "--priority-ageing is NaN",
		"--max-deferral=-1h":              "--max-deferral is -1h",
		"--reservation-patience=0":        "--reservation-patience is 0s",
		"--hold-timeout=-1s":              "--hold-timeout is -1s",
		"--namespace-weight=a=0":          "--namespace-weight of a is 0",
		"--namespace-weight=A=1":          `"A" is not a namespace's name`,
		"--namespace-cap=a=8":             "expected NAMESPACE:RESOURCE=QUANTITY",
		"--namespace-cap=a:gpu=8":         `"gpu" is not a resource`,
		"--namespace-cap=a:cpu=-1":        `"-1" is not a quantity`,
		"--namespace-cap=a b:memory=1Gi":  `"a b" is not a namespace's name`,
		"--namespace-cap=a:memory=plenty": `"plenty" is not a quantity`,
	} {
		c, flags := queue.DefaultConfig(), pflag.NewFlagSet("", pflag.ContinueOnError)
		c.AddFlags(flags)
		err := flags.Parse([]string{arg})
		if err == nil {
			err = c.Validate()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", arg, err, want)
		}
	}
}
