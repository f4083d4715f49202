//go:build e2e

package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/muster/muster/test/cluster/controlplane"
)

// The sandbox's own network namespace is the control plane's machine. A bridge
// there joins the nodes, and no route leads anywhere else.
const (
	controlPlaneIP = "10.200.0.1"
	podNetwork     = "10.244.0.0/16"
)

// Node is one of the cluster's machines.
type Node struct{ Name, IP, PodSubnet string }

// Nodes are the machines that run pods.
var Nodes = []Node{
	{Name: "node-a", IP: "10.200.0.11", PodSubnet: "10.244.1.0/24"},
	{Name: "node-b", IP: "10.200.0.12", PodSubnet: "10.244.2.0/24"},
}

func connect() error {
	commands := []string{
		"link add lan type bridge",
		"address add " + controlPlaneIP + "/24 dev lan",
		"link set lan up",
	}
	for _, n := range Nodes {
		inside := "-netns " + n.Name
		commands = append(commands,
			"netns add "+n.Name,
			"link add "+n.Name+" master lan up type veth peer name eth0 netns "+n.Name,
			"route add "+n.PodSubnet+" via "+n.IP,
			inside+" address add "+n.IP+"/24 dev eth0",
			inside+" link set lo up",
			inside+" link set eth0 up",
			inside+" route add default via "+controlPlaneIP,
		)
		for _, other := range Nodes {
			if other != n {
				commands = append(commands, inside+" route add "+other.PodSubnet+" via "+other.IP)
			}
		}
	}
	// The control plane reaches Services through the kube-proxy of a node.
	commands = append(commands, "route add "+controlplane.ServiceRange+" via "+Nodes[0].IP)

	for _, command := range commands {
		if _, err := Run(exec.Command("ip", strings.Fields(command)...)); err != nil {
			return err
		}
	}
	return nameHosts()
}

// nameHosts gives the sandbox a hosts file with its nodes, which the kubelets
// pass on to pods on the host network.
func nameHosts() error {
	hosts := "127.0.0.1 localhost\n"
	for _, n := range Nodes {
		hosts += fmt.Sprintln(n.IP, n.Name)
	}
	path := filepath.Join(os.TempDir(), "hosts")
	if err := os.WriteFile(path, []byte(hosts), 0o644); err != nil {
		return err
	}
	_, err := Run(exec.Command("mount", "--bind", path, "/etc/hosts"))
	return err
}
