//go:build e2e

package rig

import (
	"context"
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"text/template"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

var (
	//go:embed node.sh
	nodeScript string
	//go:embed containerd.toml cni.conflist kubelet.yaml Corefile
	configFiles embed.FS
	templates   = template.Must(template.ParseFS(configFiles, "*"))
)

var pause = Image{
	Name:       "localhost/pause:e2e",
	Entrypoint: []string{"/sleep", "infinity"},
	Programs:   map[string]string{"/sleep": "/bin/sleep"},
}

// settings fill in the templates.
type settings struct {
	Node
	Dir, DNS, Kubeconfig, PauseImage string
}

func (c *Cluster) configure(dir string, node Node, files ...string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, name := range files {
		file, err := os.Create(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		err = templates.ExecuteTemplate(file, name, settings{node, dir, controlPlaneIP, c.Kubeconfig, pause.Name})
		file.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

// saveImages puts the archives where node.sh looks for them.
func (c *Cluster) saveImages() error {
	dir := c.Path("images")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for i, image := range append([]Image{pause}, c.options.Images...) {
		if err := image.Save(filepath.Join(dir, fmt.Sprint(i, ".tar"))); err != nil {
			return err
		}
	}
	for _, archive := range c.options.Archives {
		if err := os.Symlink(archive, filepath.Join(dir, filepath.Base(archive))); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) startNode(node Node) error {
	dir := c.Path(node.Name)
	if err := c.configure(dir, node, "containerd.toml", "cni.conflist", "kubelet.yaml"); err != nil {
		return err
	}
	return c.Background(node.Name, "env", "KUBECONFIG="+c.Kubeconfig, "NODE_IP="+node.IP, "POD_NETWORK="+podNetwork,
		"nsenter", "--net=/run/netns/"+node.Name, "unshare", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc",
		"bash", "-c", nodeScript, "node.sh", node.Name, dir, c.options.Tools, c.options.Logs)
}

func (c *Cluster) startDNS() error {
	if err := c.configure(c.Dir, Node{}, "Corefile"); err != nil {
		return err
	}
	return c.Background("coredns", filepath.Join(c.options.Tools, "coredns"), "-conf", c.Path("Corefile"))
}

func (c *Cluster) awaitNode(ctx context.Context, name string) error {
	return c.Await(ctx, name+" to take pods", func() error {
		node, err := c.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		ready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
		if !ready || len(node.Spec.Taints) > 0 {
			return fmt.Errorf("ready is %t, and the taints are %v", ready, node.Spec.Taints)
		}
		return nil
	})
}

// Advertise gives a node an amount of an extended resource, with no device behind it.
func (c *Cluster) Advertise(ctx context.Context, node string, name corev1.ResourceName, amount int) error {
	// The kubelet would copy the capacity to allocatable itself, but only with its next report.
	patch := fmt.Appendf(nil, `{"status": {"capacity": {%[1]q: "%[2]d"}, "allocatable": {%[1]q: "%[2]d"}}}`, name, amount)
	_, err := c.Client.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}
