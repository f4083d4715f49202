package wire

// XGBoost reads none of these since 2.1. The script starts the tracker on task 0, and passes them to the communicator.
func init() {
	register("xgboost", &framework{
		variables:     []string{"DMLC_TRACKER_URI", "DMLC_TRACKER_PORT", "DMLC_TASK_ID", "DMLC_NUM_WORKER"},
		portVariables: []string{"DMLC_TRACKER_PORT"},
		ranks:         []string{"DMLC_TASK_ID"}, worldSizes: []string{"DMLC_NUM_WORKER"}, addresses: []string{"DMLC_TRACKER_URI"},
		env: func(e *env) {
			e.set("DMLC_TRACKER_URI", e.shared(keyMasterAddr))
			e.set("DMLC_TRACKER_PORT", e.shared(keyMasterPort))
			e.set("DMLC_TASK_ID", rank())
			e.set("DMLC_NUM_WORKER", e.shared(keySize))
		},
	})
}
