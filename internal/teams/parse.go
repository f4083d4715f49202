package teams

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/place"
)

const (
	maxTeams  = 1000
	maxPools  = 64
	maxWeight = 1_000_000
	maxBytes  = 256 << 10
)

// FromConfigMap is Parse for the data of the ConfigMap.
func FromConfigMap(data map[string]string, gpus []corev1.ResourceName) (*Config, error) {
	text, ok := data[Key]
	if !ok && len(data) > 0 {
		return nil, fmt.Errorf("the key must be %s, not %s", Key, gang.Quote(slices.Min(slices.Collect(maps.Keys(data)))))
	}
	return Parse(text, gpus)
}

// Parse names the field of every mistake.
func Parse(text string, gpus []corev1.ResourceName) (*Config, error) {
	if len(text) > maxBytes {
		return nil, fmt.Errorf("larger than the limit of %d KiB", maxBytes>>10)
	}
	// Kubernetes' reader refuses repeated keys and excessive aliases, but would turn the name 007 into 7.
	var document yaml.Node
	_, err := kubeyaml.YAMLToJSONStrict([]byte(text))
	if err = cmp.Or(err, yaml.Unmarshal([]byte(text), &document)); err != nil {
		return nil, errors.New(gang.PlainText(err.Error(), 400))
	}
	p := &parser{Config: None(), gpus: gpus}
	p.byName, p.byNamespace = map[string]*Team{}, map[string]*Team{}
	top := p.object(fieldOf("", &document), "pools", "teams", "minRuntime", "reclaimGrace", "usageHalfLife")
	for _, pool := range p.list(top["pools"], maxPools) {
		p.pool(pool)
	}
	for _, team := range p.list(top["teams"], maxTeams) {
		p.team(team)
	}
	p.duration(top["minRuntime"], 0, &p.MinRuntime)
	p.duration(top["reclaimGrace"], time.Second, &p.ReclaimGrace)
	p.duration(top["usageHalfLife"], time.Second, &p.UsageHalfLife)
	if len(p.problems) > 0 {
		return nil, p.problems
	}
	return p.Config, nil
}

type parser struct {
	*Config
	gpus     []corev1.ResourceName
	problems gang.Problems
}

func (p *parser) pool(f field) {
	fields := p.object(f, "name", "nodeSelector")
	pool := &Pool{Name: Kind(p.name(fields["name"])), Selector: labels.Set{}, Outside: &corev1.NodeSelector{}}
	if p.Pool(pool.Name) != nil || place.IsResourceName(string(pool.Name)) {
		p.fail(fields["name"], "%s is the name of another pool, or of a resource", gang.Quote(string(pool.Name)))
	}
	selector := p.object(fields["nodeSelector"])
	if len(selector) == 0 {
		p.fail(fields["nodeSelector"], "required: the labels of the pool's nodes")
	}
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		value := selector[key].text()
		if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 {
			p.fail(selector[key], "not a label and a value that a node can have")
		}
		term := func(operator corev1.NodeSelectorOperator) []corev1.NodeSelectorTerm {
			return []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: []string{value}}}}}
		}
		pool.Selector[key] = value
		pool.Inside = append(pool.Inside, &corev1.NodeSelector{NodeSelectorTerms: term(corev1.NodeSelectorOpIn)})
		pool.Outside.NodeSelectorTerms = append(pool.Outside.NodeSelectorTerms, term(corev1.NodeSelectorOpNotIn)...)
	}
	for _, earlier := range p.Pools {
		if !labels.Conflicts(earlier.Selector, pool.Selector) {
			pool.Inside = append(pool.Inside, earlier.Outside)
		}
	}
	p.Pools = append(p.Pools, pool)
}

func (p *parser) team(f field) {
	fields := p.object(f, "name", "namespaces", "weight", "guarantee", "cap")
	t := &Team{Name: p.name(fields["name"]), Weight: 1}
	if p.byName[t.Name] != nil && t.Name != "" {
		p.fail(fields["name"], "there are two teams %s", gang.Quote(t.Name))
	}
	if namespaces := fields["namespaces"]; namespaces.absent() || namespaces.text() == "[]" {
		p.fail(namespaces, "required: a list of at least one")
	}
	for _, item := range p.list(fields["namespaces"], maxBytes) {
		namespace := p.name(item)
		if other := p.byNamespace[namespace]; other != nil && other != t {
			p.fail(item, "%s is in team %s already", gang.Quote(namespace), gang.Quote(other.Name))
		}
		p.byNamespace[namespace] = t
	}
	if weight := fields["weight"]; !weight.absent() {
		value, _ := strconv.ParseFloat(weight.text(), 64)
		if t.Weight = int(value); float64(t.Weight) != value || t.Weight < 1 || t.Weight > maxWeight {
			p.fail(weight, "%s is not a whole number from 1 to %d", gang.Quote(weight.text()), maxWeight)
		}
	}
	t.Guarantee, t.Cap = p.limits(fields["guarantee"], false), p.limits(fields["cap"], true)
	if kind := t.Cap.Exceeded(place.Resources{}, t.Guarantee.Amounts); kind != "" {
		p.fail(fields["guarantee"], "%d %s is above the team's cap of %d", t.Guarantee.Amounts.Get(kind), kind, t.Cap.Amounts.Get(kind))
	}
	p.Teams, p.byName[t.Name] = append(p.Teams, t), t
}

func (p *parser) limits(f field, anyResource bool) Limits {
	list, fields := corev1.ResourceList{}, p.object(f)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		kind, amount := Kind(key), fields[key]
		isGPU := p.Pool(kind) != nil || slices.Contains(p.gpus, kind)
		switch q, err := resource.ParseQuantity(amount.text()); {
		case !isGPU && !anyResource:
			p.fail(amount, "neither a pool, nor a resource that counts as a GPU such as nvidia.com/gpu")
		case !isGPU && !place.IsResourceName(key):
			p.fail(amount, "neither a pool, nor a resource such as nvidia.com/gpu or cpu")
		case err != nil || q.Sign() < 0:
			p.fail(amount, "%s is not an amount of 0 or more", gang.Quote(amount.text()))
		case isGPU && q.MilliValue()%1000 != 0:
			p.fail(amount, "%s is not a whole number of GPUs", gang.Quote(amount.text()))
		default:
			list[kind] = q
		}
	}
	return LimitsOf(list)
}
