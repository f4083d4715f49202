package controlplane

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/muster/muster/test/cluster/binaries"
	"github.com/muster/muster/test/cluster/process"
)

const raisedLimit = 2000

func (c *ControlPlane) etcd(port, peerPort int) *process.Daemon {
	url, peer := "http://"+process.Address(Loopback, port), "http://"+process.Address(Loopback, peerPort)
	return &process.Daemon{
		Path:    filepath.Join(c.BinDir, binaries.Etcd),
		LogFile: c.Path("etcd.log"),
		Probe:   process.HTTPProbe(http.DefaultClient, url+"/health"),
		Args: []string{
			"--data-dir=" + c.Path("etcd"), "--unsafe-no-fsync", "--quota-backend-bytes=8000000000",
			"--listen-client-urls=" + url, "--advertise-client-urls=" + url,
			"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer, "--initial-cluster=default=" + peer,
		},
	}
}

// server is a Kubernetes server with the flags that all three share.
func (c *ControlPlane) server(program, name, host string, port int, flags ...[]string) *process.Daemon {
	shared := []string{
		"--bind-address=" + host, "--secure-port=" + strconv.Itoa(port), "--feature-gates=" + c.options.FeatureGates,
		"--tls-cert-file=" + c.Path("serving.crt"), "--tls-private-key-file=" + c.Path("serving.key"),
	}
	url := "https://" + process.Address(host, port)
	return &process.Daemon{
		Path:    filepath.Join(c.BinDir, program),
		Args:    append(shared, slices.Concat(flags...)...),
		LogFile: c.Path(name + ".log"),
		URL:     url,
		Probe:   process.HTTPProbe(c.https, url+"/readyz"),
	}
}

func (c *ControlPlane) apiServer(port, etcdPort int) *process.Daemon {
	o := c.options
	flags := []string{
		"--etcd-servers=http://" + process.Address(Loopback, etcdPort),
		"--advertise-address=" + o.Address, "--service-cluster-ip-range=" + ServiceRange,
		"--client-ca-file=" + c.Path("ca.crt"), "--authorization-mode=Node,RBAC", "--allow-privileged",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + c.Path("tokens.key"), "--service-account-signing-key-file=" + c.Path("tokens.key"),
		"--kubelet-client-certificate=" + c.Path("serving.crt"), "--kubelet-client-key=" + c.Path("serving.key"),
		"--kubelet-preferred-address-types=InternalIP", "--runtime-config=" + o.RuntimeConfig,
		// The plugin taints each new node until the node lifecycle controller, which is optional here, has seen it.
		"--disable-admission-plugins=TaintNodesByCondition",
	}
	if net.ParseIP(o.Address).IsLoopback() {
		flags = append(flags, "--endpoint-reconciler-type=none")
	}
	return c.server(binaries.APIServer, binaries.APIServer, o.Address, port, flags, o.APIServerFlags)
}

func (c *ControlPlane) controllerManager(port int) *process.Daemon {
	controllers := "*,-ttl-controller"
	if c.options.NoNodeLifecycle {
		controllers += ",-node-lifecycle-controller"
	}
	var limits []string
	if c.options.FastManager {
		limits = []string{fmt.Sprint("--kube-api-qps=", raisedLimit), fmt.Sprint("--kube-api-burst=", raisedLimit)}
	}
	manager := c.server(binaries.ControllerManager, binaries.ControllerManager, Loopback, port, []string{
		"--kubeconfig=" + c.Path("manager.kubeconfig"), "--leader-elect=false", "--controllers=" + controllers,
		"--use-service-account-credentials", "--root-ca-file=" + c.Path("ca.crt"),
		"--service-account-private-key-file=" + c.Path("tokens.key"),
		"--node-monitor-grace-period=2m", "--flex-volume-plugin-dir=" + c.Path("flex"),
	}, limits)
	// Its own health check passes before the controllers run. No pod can be made until this account exists.
	manager.Probe = func(ctx context.Context) error {
		_, err := c.Client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	}
	return manager
}

// NewScheduler prepares a kube-scheduler, which the caller starts and Stop
// ends. A nil configuration is the stock one, and nil credentials are those of
// the cluster's own scheduler. It elects a leader only if the configuration has a
// leaderElection section: the others would share one Lease.
func (c *ControlPlane) NewScheduler(name string, configuration []byte, credentials *rest.Config) (_ *process.Daemon, err error) {
	if credentials == nil {
		if credentials, err = c.User("system:kube-scheduler"); err != nil {
			return nil, err
		}
	}
	// It is patched as text: the typed configuration would add fields that an older scheduler refuses.
	text, err := yaml.YAMLToJSON([]byte(cmp.Or(string(configuration), "{}")))
	if err != nil {
		return nil, fmt.Errorf("configuration of %s: %w", name, err)
	}
	kubeconfig := c.Path(name + ".kubeconfig")
	text, err = c.localize(text, kubeconfig)
	var port int
	if err := errors.Join(err, process.FreePorts(&port), os.WriteFile(c.Path(name+".yaml"), text, 0o600),
		WriteKubeconfig(kubeconfig, credentials)); err != nil {
		return nil, err
	}
	scheduler := c.server(binaries.Scheduler, name, Loopback, port, []string{"--config=" + c.Path(name+".yaml")}, c.options.SchedulerFlags)
	c.schedulers = append(c.schedulers, scheduler)
	return scheduler, nil
}

// localize adds to a scheduler's configuration, in JSON, what a local process needs.
func (c *ControlPlane) localize(configuration []byte, kubeconfig string) ([]byte, error) {
	var given struct {
		LeaderElection *struct{} `json:"leaderElection"`
	}
	if err := json.Unmarshal(configuration, &given); err != nil {
		return nil, err
	}
	var election, limits string
	if given.LeaderElection == nil {
		election = `"leaderElection": {"leaderElect": false},`
	}
	if c.options.FastScheduler {
		limits = fmt.Sprintf(`"qps": %[1]d, "burst": %[1]d,`, raisedLimit)
	}
	return jsonpatch.MergePatch(configuration, fmt.Appendf(nil, `{"apiVersion": "kubescheduler.config.k8s.io/v1",
		"kind": "KubeSchedulerConfiguration", %s "clientConnection": {%s "kubeconfig": %q}}`, election, limits, kubeconfig))
}
