package member

import (
	"crypto/sha256"
	"encoding/json"
	"runtime"
	"sync"
	"weak"

	"github.com/muster/muster/internal/gang"
)

type digest [sha256.Size]byte

// specs maps the digest of each spec that some member has to a weak pointer to it.
var specs sync.Map

// shared gives the one copy of a spec. A spec can list a host for every rank, so a
// copy for each member would take memory by the square of the gang's size.
func shared(spec *gang.Spec) *gang.Spec {
	key, own := digestOf(spec), weak.Make(spec)
	for {
		known, loaded := specs.LoadOrStore(key, own)
		if !loaded {
			runtime.AddCleanup(spec, func(key digest) { specs.CompareAndDelete(key, own) }, key)
			return spec
		}
		if first := known.(weak.Pointer[gang.Spec]).Value(); first != nil {
			return first
		}
		specs.CompareAndDelete(key, known)
	}
}

func digestOf(spec *gang.Spec) digest {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(spec) // A spec is plain data, and a hash takes any write.
	return digest(hash.Sum(nil))
}
