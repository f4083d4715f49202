package wire

// JAX reads the coordinator's address itself. The script passes the other two to jax.distributed.initialize.
func init() {
	register("jax", &framework{
		variables: []string{"JAX_COORDINATOR_ADDRESS", "JAX_NUM_PROCESSES", "JAX_PROCESS_ID"},
		ranks:     []string{"JAX_PROCESS_ID"}, worldSizes: []string{"JAX_NUM_PROCESSES"}, addresses: []string{"JAX_COORDINATOR_ADDRESS"},
		env: func(e *env) {
			e.set("JAX_COORDINATOR_ADDRESS", e.shared(keyMasterEndpoint))
			e.set("JAX_NUM_PROCESSES", e.shared(keySize))
			e.set("JAX_PROCESS_ID", rank())
		},
	})
}
