package gang

const (
	// BundledScheduler names the bundled kube-scheduler's Deployment and its Lease.
	BundledScheduler = "muster-scheduler"
	// RoutingWebhook names the MutatingWebhookConfiguration that routes unlabelled GPU pods to that scheduler.
	RoutingWebhook = "muster-routing"
)

// RoutedProfile is the schedulerName of routed pods, given that of members.
func RoutedProfile(schedulerName string) string { return schedulerName + "-gpu" }
