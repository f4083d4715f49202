package place

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Package devices makes up resources for what a DeviceClass does not count: its devices that match some
// selectors, and whole claims. Each name ends in CLASS-DIGEST. They are stored in records, so they must not change.
const (
	SelectionPrefix = "selection.muster.dev/"
	LayoutPrefix    = "claim.muster.dev/"
)

// describe says what a made-up resource stands for, and gives any other its name.
func describe(name corev1.ResourceName) string {
	class := func(rest string) string { return rest[:max(strings.LastIndexByte(rest, '-'), 0)] }
	if rest, ok := strings.CutPrefix(string(name), SelectionPrefix); ok {
		return "matching device(s) of class " + class(rest)
	}
	if rest, ok := strings.CutPrefix(string(name), LayoutPrefix); ok {
		return "matching set(s) of devices of class " + class(rest)
	}
	return string(name)
}

// Named leaves out the made-up resources, whose names mean nothing to a user.
func (r Resources) Named() Resources {
	return Resources{slices.DeleteFunc(slices.Clone(r.amounts), func(a amount) bool { return isMadeUp(a.name) })}
}

func isMadeUp(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), SelectionPrefix) || strings.HasPrefix(string(name), LayoutPrefix)
}

// DropUnoffered removes the columns of made-up resources that no node offers any more.
// Users choose these, and every column adds to the cost of every clone.
func (c *Cluster) DropUnoffered() {
	for column, name := range slices.Backward(c.resources) {
		if !isMadeUp(name) || c.Capacity(name) > 0 {
			continue
		}
		c.ownInventory()
		for at, used := range c.used[column] {
			if used == 0 {
				continue
			}
			if c.unoffered == nil {
				c.unoffered = map[slotResource]int64{}
			}
			c.unoffered[slotResource{slot(at), name}] = used
		}
		c.resources = slices.Delete(c.resources, column, column+1)
		c.capacity, c.used = slices.Delete(c.capacity, column, column+1), slices.Delete(c.used, column, column+1)
	}
}

func extendedResourcesOf(pod *corev1.Pod) (names []corev1.ResourceName) {
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			for name, quantity := range containers[i].Resources.Requests {
				if quantity.Sign() > 0 && strings.Contains(string(name), "/") {
					names = append(names, name)
				}
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// claimsOnly is a resource that the pod requests and a node gives only to claims, or empty.
func (w *wishes) claimsOnly(n *Node) corev1.ResourceName {
	for _, name := range n.ClaimsOnly {
		if slices.Contains(w.Extended, name) {
			return name
		}
	}
	return ""
}

// claimsOnly is such a resource if nothing else keeps a class off some node.
func (p *problem) claimsOnly(k *class) corev1.ResourceName {
	if at := slices.Index(k.suits.verdicts, suitable&^equipped); at >= 0 && len(k.suits.nodes) == 0 {
		return k.shape().claimsOnly(p.nodes[at])
	}
	return ""
}
