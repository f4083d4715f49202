// Package controlplane runs a real etcd, kube-apiserver, kube-controller-manager
// and kube-scheduler as local processes. It knows nothing of Muster.
package controlplane

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"

	"github.com/muster/muster/test/cluster/binaries"
	"github.com/muster/muster/test/cluster/process"
)

// Loopback is where every server listens, but for an API server with another Address.
const Loopback = "127.0.0.1"

// ServiceRange holds the cluster IPs. Its first address is the API server's.
const ServiceRange = "10.96.0.0/16"

// Options describe a control plane. The zero value gives a working one.
type Options struct {
	// Version overrides KUBE_VERSION.
	Version string
	// Address is where the API server listens. The default is Loopback.
	Address string
	// FeatureGates go to all three servers: "GenericWorkload=true".
	FeatureGates string
	// RuntimeConfig goes to the API server: "scheduling.k8s.io/v1beta1=true".
	RuntimeConfig string
	// FastScheduler and FastManager raise the client limits of every scheduler, and of the
	// controller manager, to 2,000 requests a second. Users do not get that, so it is for load alone.
	FastScheduler, FastManager bool
	// NoNodeLifecycle leaves out the controller that taints nodes which are silent or not ready.
	NoNodeLifecycle bool
	// These flags come last, so they override the usual ones.
	APIServerFlags, SchedulerFlags []string
	// Progress receives what a slow start is doing. The default is standard error.
	Progress io.Writer
}

// ControlPlane is a running control plane.
type ControlPlane struct {
	// Dir holds keys, configurations and logs until Stop.
	Dir string
	// BinDir holds the programs.
	BinDir string
	CA     *Authority
	// Config, Client and the file Kubeconfig are an administrator's, with no rate limit.
	Config     *rest.Config
	Client     kubernetes.Interface
	Kubeconfig string
	// Serving is valid for Loopback and the API server's address.
	Serving tls.Certificate

	Etcd, APIServer, ControllerManager *process.Daemon

	options    Options
	host       string
	https      *http.Client
	schedulers []*process.Daemon
}

// Start returns once the API server is ready and the controller manager is
// launched. The caller adds a scheduler with NewScheduler, and waits for the
// rest with WaitReady, so that all start side by side.
func Start(ctx context.Context, o Options) (_ *ControlPlane, err error) {
	o.Address = cmp.Or(o.Address, Loopback)
	if o.Progress == nil {
		o.Progress = os.Stderr
	}
	c := &ControlPlane{options: o}
	if c.BinDir, err = binaries.ControlPlane(ctx, o.Version, o.Progress); err != nil {
		return nil, err
	}
	if c.Dir, err = os.MkdirTemp("", "muster-cluster-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Stop())
		}
	}()
	var etcdPort, peerPort, apiPort, managerPort int
	if err := process.FreePorts(&etcdPort, &peerPort, &apiPort, &managerPort); err != nil {
		return nil, err
	}
	c.host = "https://" + process.Address(o.Address, apiPort)
	if err := c.writeCredentials(); err != nil {
		return nil, err
	}
	c.Etcd = c.etcd(etcdPort, peerPort)
	c.APIServer = c.apiServer(apiPort, etcdPort)
	c.ControllerManager = c.controllerManager(managerPort)
	if err := c.Etcd.Start(ctx); err != nil {
		return nil, err
	}
	if err := c.APIServer.Start(ctx); err != nil {
		return nil, err
	}
	return c, c.ControllerManager.Launch()
}

// WaitReady waits for the controller manager and every scheduler that is launched.
func (c *ControlPlane) WaitReady(ctx context.Context) error {
	for _, scheduler := range c.schedulers {
		if scheduler.Child() == nil {
			continue
		}
		if err := scheduler.WaitReady(ctx); err != nil {
			return err
		}
	}
	return c.ControllerManager.WaitReady(ctx)
}

// Stop kills every server and removes Dir.
func (c *ControlPlane) Stop() error {
	for _, daemon := range append(c.schedulers, c.ControllerManager, c.APIServer, c.Etcd) {
		if daemon != nil {
			daemon.Kill()
		}
	}
	return os.RemoveAll(c.Dir)
}

// User gives a client configuration for any user, such as "system:node:a" in "system:nodes".
func (c *ControlPlane) User(name string, groups ...string) (*rest.Config, error) {
	pair, err := c.CA.Issue(name, groups)
	config := c.anonymous()
	config.CertData, config.KeyData = pair.Cert, pair.Key
	return config, err
}

// ServiceAccount gives a client configuration with a token of an existing service account.
func (c *ControlPlane) ServiceAccount(ctx context.Context, namespace, name string) (*rest.Config, error) {
	const year = 365 * 24 * 3600
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(year))}}
	request, err := c.Client.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, name, request, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	config := c.anonymous()
	config.BearerToken = request.Status.Token
	return config, nil
}

func (c *ControlPlane) anonymous() *rest.Config {
	return &rest.Config{Host: c.host, QPS: -1, TLSClientConfig: rest.TLSClientConfig{CAData: c.CA.PEM}}
}

// Path names a file in Dir. The authority's certificate is "ca.crt".
func (c *ControlPlane) Path(name string) string { return filepath.Join(c.Dir, name) }

func (c *ControlPlane) writeCredentials() (err error) {
	if c.CA, err = NewAuthority(); err != nil {
		return err
	}
	serving, err := c.CA.Issue("kube-apiserver", []string{"system:masters"}, Loopback, c.options.Address, "10.96.0.1",
		"localhost", "kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local")
	if err != nil {
		return err
	}
	if c.Serving, err = tls.X509KeyPair(serving.Cert, serving.Key); err != nil {
		return err
	}
	signer, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	for name, data := range map[string][]byte{"ca.crt": c.CA.PEM, "serving.crt": serving.Cert, "serving.key": serving.Key, "tokens.key": signer} {
		if err := os.WriteFile(c.Path(name), data, 0o600); err != nil {
			return err
		}
	}
	manager, err := c.User("system:kube-controller-manager")
	if err != nil {
		return err
	}
	if c.Config, err = c.User("admin", "system:masters"); err != nil {
		return err
	}
	if c.https, err = rest.HTTPClientFor(c.Config); err != nil {
		return err
	}
	compact := rest.CopyConfig(c.Config)
	compact.ContentType, compact.WarningHandler = runtime.ContentTypeProtobuf, rest.NoWarnings{}
	if c.Client, err = kubernetes.NewForConfig(compact); err != nil {
		return err
	}
	c.Kubeconfig = c.Path("admin.kubeconfig")
	return errors.Join(WriteKubeconfig(c.Kubeconfig, c.Config), WriteKubeconfig(c.Path("manager.kubeconfig"), manager))
}
