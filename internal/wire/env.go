package wire

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/muster/muster/internal/gang"
)

// env collects the variables of one container.
type env struct {
	// Peer is the pod itself, without an address.
	Peer
	// user is the container's own entries, by name.
	user        map[string]corev1.EnvVar
	command     command
	hostNetwork bool
	// shares reports that the pod is known not to be the only one of its template.
	shares bool
	// before and after go around the user's entries.
	before, after []corev1.EnvVar
	files         []file
}

// file is a key of the record, as the container finds it under MountPath.
type file struct{ key, name string }

// source is an entry of env that has yet to be named.
type source = corev1.EnvVar

func literal(text string) source { return source{Value: text} }

// field spells out the API's default version, so that a second admission finds nothing to change.
func field(path string) source {
	return source{ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: path}}}
}

func annotation(key string) source { return field("metadata.annotations['" + key + "']") }

func podIP() source { return field("status.podIP") }

func rank() source { return annotation(gang.AnnotationRank) }

// shared is a required key of the record.
func (e *env) shared(key string) source {
	return source{ValueFrom: &corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{
		LocalObjectReference: corev1.LocalObjectReference{Name: gang.RecordName(e.Spec.Name)},
		Key:                  key,
	}}}
}

// optional is a key of the record without which the variable stays unset.
func (e *env) optional(key string) source {
	value := e.shared(key)
	value.ValueFrom.ConfigMapKeyRef.Optional = new(true)
	return value
}

// ownAddress is the very text that the lists have for this pod.
func (e *env) ownAddress() source {
	if e.Spec.Address == gang.PodIP {
		return podIP()
	}
	return annotation(annotationAddress)
}

// set adds a variable unless the container has it. One that repeats an earlier valueFrom
// refers to that entry instead, which the API server handles at a fraction of the cost.
func (e *env) set(name string, value source) {
	if e.has(name) {
		return
	}
	if i := slices.IndexFunc(e.before, func(earlier corev1.EnvVar) bool { return sameSource(earlier.ValueFrom, value.ValueFrom) }); i >= 0 {
		value = literal("$(" + e.before[i].Name + ")")
	}
	value.Name = name
	e.before = append(e.before, value)
}

func (e *env) has(name string) bool {
	_, own := e.user[name]
	named := func(entry corev1.EnvVar) bool { return entry.Name == name }
	return own || slices.ContainsFunc(e.before, named) || slices.ContainsFunc(e.after, named)
}

// sameSource reports whether two entries are sure to read one value. An optional key may leave its variable unset.
func sameSource(a, b *corev1.EnvVarSource) bool {
	switch {
	case a == nil || b == nil:
		return false
	case a.FieldRef != nil && b.FieldRef != nil:
		return *a.FieldRef == *b.FieldRef
	case a.ConfigMapKeyRef != nil && b.ConfigMapKeyRef != nil:
		return a.ConfigMapKeyRef.Optional == nil && *a.ConfigMapKeyRef == *b.ConfigMapKeyRef
	}
	return false
}

// compose adds a variable that the kubelet puts together from others. If the
// user has one of those it goes last, as $(NAME) sees only earlier entries.
func (e *env) compose(name, text string) {
	if _, own := e.user[name]; own {
		return
	}
	entry := corev1.EnvVar{Name: name, Value: text}
	uses := func(part corev1.EnvVar) bool { return strings.Contains(text, "$("+part.Name+")") }
	if slices.ContainsFunc(slices.AppendSeq(slices.Clone(e.after), maps.Values(e.user)), uses) {
		e.after = append(e.after, entry)
	} else {
		e.before = append(e.before, entry)
	}
}

// twins adds variables that mean the same. If the user has one with a value that can be right, the others follow it.
func (e *env) twins(value source, canBeRight func(corev1.EnvVar) bool, names ...string) {
	i := slices.IndexFunc(names, func(name string) bool { entry, own := e.user[name]; return own && canBeRight(entry) })
	if i >= 0 {
		value = e.user[names[i]]
	}
	for _, name := range names {
		if i >= 0 && strings.Contains(value.Value, "$(") {
			e.compose(name, "$("+names[i]+")")
		} else {
			e.set(name, value)
		}
	}
}

func anyValue(corev1.EnvVar) bool { return true }

func notLoopback(entry corev1.EnvVar) bool { return !isLoopback(entry.Value) }

// canBeNumber is false for text, such as the pod's name, from which a script may cut the number.
func (e *env) canBeNumber(entry corev1.EnvVar) bool {
	if name, refers := strings.CutPrefix(entry.Value, "$("); refers && strings.Count(name, ")") == 1 && strings.HasSuffix(name, ")") {
		if entry = e.user[strings.TrimSuffix(name, ")")]; entry.Name == "" || strings.Contains(entry.Value, "$(") {
			return true
		}
	}
	if from := entry.ValueFrom; from != nil {
		return from.FieldRef == nil || strings.Contains(from.FieldRef.FieldPath, "[")
	}
	_, err := strconv.Atoi(strings.TrimSpace(entry.Value))
	return err == nil
}

func (e *env) canBeRank(entry corev1.EnvVar) bool {
	return e.canBeNumber(entry) && (!e.shares || entry.ValueFrom != nil || strings.Contains(entry.Value, "$("))
}

// userEntries indexes what the user wrote. Of two entries with one name the last wins, as in the kubelet.
func userEntries(entries []corev1.EnvVar) map[string]corev1.EnvVar {
	user := make(map[string]corev1.EnvVar, len(entries))
	injected := Injected(entries)
	for i, entry := range entries {
		if !injected(i) {
			user[entry.Name] = entry
		}
	}
	return user
}

// userVariable finds the user's own entry in a wired container. The counted ones are asked first.
func userVariable(pod *corev1.Pod, spec *gang.Spec, name string) *corev1.EnvVar {
	for _, names := range [][]string{spec.Counted, spec.Containers} {
		for c := range pod.Spec.Containers {
			container := &pod.Spec.Containers[c]
			if !slices.Contains(names, container.Name) {
				continue
			}
			injected := Injected(container.Env)
			for i := len(container.Env) - 1; i >= 0; i-- {
				if container.Env[i].Name == name && !injected(i) {
					return &container.Env[i]
				}
			}
		}
	}
	return nil
}

// Injected tells by index which entries an earlier admission added, to this pod
// or to the one that it was copied from. They stand together, from the first
// MUSTER_ variable to runVariable. Outside that stretch even a RANK that reads
// Muster's annotation is the user's own.
func Injected(entries []corev1.EnvVar) func(i int) bool {
	first := slices.IndexFunc(entries, func(e corev1.EnvVar) bool { return strings.HasPrefix(e.Name, "MUSTER_") })
	last := slices.IndexFunc(entries, func(e corev1.EnvVar) bool {
		return e.Name == runVariable && e.ValueFrom != nil && e.ValueFrom.ConfigMapKeyRef != nil && e.ValueFrom.ConfigMapKeyRef.Key == keyRun
	})
	return func(i int) bool { return first <= i && i <= last && isVariable(entries[i].Name) }
}

func isVariable(name string) bool {
	for _, f := range frameworks {
		if slices.Contains(f.variables, name) {
			return true
		}
	}
	return false
}
