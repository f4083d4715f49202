package webhook_test

import (
	"bytes"
	"encoding/json"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	crwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/muster/muster/webhook"
)

// The handler must be right by itself, as an operator may widen the webhook's configuration.
func TestRouting(t *testing.T) {
	const (
		stock   = `"schedulerName":"default-scheduler"`
		gpu     = `"containers":[{"resources":{"limits":{"nvidia.com/gpu":"1"}}}]`
		routing = `[{"op":"add","path":"/spec/schedulerName","value":"muster-gpu"}]`
	)
	for name, c := range map[string]struct {
		metadata, spec string
		down           bool
		patch          string
	}{
		"a GPU pod":             {spec: stock + "," + gpu, patch: routing},
		"a claim":               {spec: stock + `,"resourceClaims":[{"name":"a"}]`, patch: routing},
		"the scheduler is down": {spec: stock + "," + gpu, down: true},
		"zero GPUs":             {spec: stock + `,"containers":[{"resources":{"limits":{"nvidia.com/gpu":"0","cpu":"1"}}}]`},
		"another scheduler":     {spec: `"schedulerName":"volcano",` + gpu},
		"a node name":           {spec: stock + `,"nodeName":"n",` + gpu},
		"a scheduling group":    {spec: stock + `,"schedulingGroup":{"podGroupName":"g"},` + gpu},
		"a member":              {metadata: `"labels":{"muster.dev/gang":"g"}`, spec: stock + "," + gpu},
		"a DaemonSet's":         {metadata: `"ownerReferences":[{"kind":"DaemonSet"}]`, spec: stock + "," + gpu},
	} {
		o, server := webhook.DefaultOptions(), crwebhook.NewServer(crwebhook.Options{})
		o.BundledSchedulerIsAlive = func() bool { return !c.down }
		webhook.Register(server, o)
		pod := `{"metadata":{` + c.metadata + `},"spec":{` + c.spec + `}}`
		reply := post(server.WebhookMux(), webhook.PathRoutePod, bytes.NewReader(review("CREATE", "/Pod", []byte(pod))))
		var got admissionv1.AdmissionReview
		if err := json.Unmarshal(reply.Body.Bytes(), &got); err != nil || !got.Response.Allowed || string(got.Response.Patch) != c.patch {
			t.Errorf("%s: got %s, want the patch %q", name, reply.Body, c.patch)
		}
	}
}
