package place

// GPUFullness is the share that is in use, from 0 to 1, of those GPUs of a node that a pod asks for.
func (c *Cluster) GPUFullness(node string, d Demand) float64 {
	at, ok := c.find(node)
	if !ok {
		return 0
	}
	var used, capacity int64
	for _, name := range c.gpus {
		if column := c.column(name); column >= 0 && d.Resources.Get(name) > 0 {
			used, capacity = used+c.used[column][at], capacity+c.capacity[column][at]
		}
	}
	return float64(min(used, capacity)) / float64(max(capacity, 1))
}
