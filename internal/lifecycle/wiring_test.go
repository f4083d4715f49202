package lifecycle

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/internal/gang"
)

func TestNamesThatMakeAListTooLongTakeNoRoom(t *testing.T) {
	w := newWorld(t, "Job", 1000, keys{"framework": "tensorflow", "address": "dns"})
	for i, m := range w.Members {
		m.Hostname, m.Subdomain = fmt.Sprintf("%063d", i), strings.Repeat("s", 63)
	}
	w.expect(gang.Invalid, gang.ReasonListTooLong, "TF_CONFIG", "shorter names")
	w.expectNoUsage()
}

func TestAddressesThatMakeAListTooLongEndTheGang(t *testing.T) {
	const size = 3000
	w := newWorld(t, "Job", size, keys{"framework": "tensorflow"})
	w.assemble(nil)
	w.bind(size)
	w.expect(gang.Starting, gang.ReasonPlaced)
	for i, m := range w.Members {
		m.IP = fmt.Sprintf("fd00:1111:2222:3333:4444:5555:6666:%x", 0x1000+i)
	}
	w.expect(gang.Failed, gang.ReasonListTooLong, "TF_CONFIG")
}
