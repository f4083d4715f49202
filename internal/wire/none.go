package wire

import (
	"strconv"

	"github.com/muster/muster/internal/gang"
)

const none = gang.NoFramework

const (
	masterPortVariable = "MUSTER_MASTER_PORT"
	// runVariable ends Muster's stretch of env. It is also the one required key
	// of the record that the user cannot replace, so no container starts unwired.
	runVariable = "MUSTER_RUN"
)

func init() {
	register(none, &framework{
		variables: []string{
			"MUSTER_GANG", "MUSTER_GROUP", "MUSTER_RANK", "MUSTER_SIZE", "MUSTER_ROLE", "MUSTER_ROLE_INDEX", "MUSTER_ATTEMPT",
			"MUSTER_PROCS", "MUSTER_MASTER_ADDR", masterPortVariable, "MUSTER_PORTS", "MUSTER_DEADLINE", runVariable,
		},
		elastic: true,
		env:     func(*env) {},
	})
}

func commonEnv(e *env) {
	e.set("MUSTER_GANG", literal(e.Spec.Name))
	if e.Spec.Group != "" {
		e.set("MUSTER_GROUP", literal(e.Spec.Group))
	}
	e.set("MUSTER_RANK", rank())
	e.set("MUSTER_SIZE", e.shared(keySize))
	e.set("MUSTER_ROLE", literal(e.Spec.Role))
	e.set("MUSTER_ROLE_INDEX", annotation(annotationIndex))
	e.set("MUSTER_ATTEMPT", annotation(gang.AnnotationAttempt))
	e.set("MUSTER_PROCS", e.procs())
	if !e.Spec.OperatorWires {
		e.set("MUSTER_MASTER_ADDR", e.shared(keyMasterAddr))
		e.set(masterPortVariable, e.shared(keyMasterPort))
	}
	if len(e.Ports) > 0 {
		e.set("MUSTER_PORTS", literal(FormatPorts(e.Ports)))
	}
	if e.Spec.MaxRuntime > 0 {
		// It is optional because a pod's own activeDeadlineSeconds need not be the gang's.
		e.set("MUSTER_DEADLINE", e.optional(KeyDeadline))
	}
}

// procs comes with the Binding if it depends on claims: at admission, their templates need not even exist.
func (e *env) procs() source {
	if e.Spec.ClaimsProcs {
		return annotation(gang.AnnotationProcs)
	}
	return literal(strconv.Itoa(e.Spec.Procs))
}
