package cluster

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Driver is the name of a DRA driver, and of the DeviceClass of all its devices.
type Driver string

// GPUDriver has devices that count as the resource GPU.
const GPUDriver Driver = "gpu.nvidia.com"

// Class builds the driver's DeviceClass.
func (d Driver) Class() *resourcev1.DeviceClass {
	return &resourcev1.DeviceClass{
		ObjectMeta: metav1.ObjectMeta{Name: string(d)},
		Spec:       resourcev1.DeviceClassSpec{Selectors: Selectors(fmt.Sprintf("device.driver == %q", d))},
	}
}

// Selectors builds one for each CEL expression.
func Selectors(expressions ...string) (selectors []resourcev1.DeviceSelector) {
	for _, expression := range expressions {
		selectors = append(selectors, resourcev1.DeviceSelector{CEL: &resourcev1.CELDeviceSelector{Expression: expression}})
	}
	return selectors
}

// Slice builds a node's pool of n devices, named device-0 and up. Each edit sees every device with its index.
func (d Driver) Slice(node string, n int, edits ...func(int, *resourcev1.Device)) *resourcev1.ResourceSlice {
	slice := &resourcev1.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{Name: node + "-" + string(d)},
		Spec: resourcev1.ResourceSliceSpec{
			Driver: string(d), NodeName: &node, Pool: resourcev1.ResourcePool{Name: node, ResourceSliceCount: 1}, Devices: make([]resourcev1.Device, n),
		},
	}
	for i := range slice.Spec.Devices {
		device := &slice.Spec.Devices[i]
		device.Name, device.Attributes = fmt.Sprint("device-", i), map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{}
		for _, edit := range edits {
			edit(i, device)
		}
	}
	return slice
}

// Request asks for n of the driver's devices that match some CEL expressions. It is named "devices".
func (d Driver) Request(n int, expressions ...string) resourcev1.DeviceClaim {
	return resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{{Name: "devices", Exactly: &resourcev1.ExactDeviceRequest{
		DeviceClassName: string(d), AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: int64(n), Selectors: Selectors(expressions...),
	}}}}
}

// NewClaim builds a ResourceClaim, for pods to share.
func NewClaim(namespace, name string, devices resourcev1.DeviceClaim) *resourcev1.ResourceClaim {
	return &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: resourcev1.ResourceClaimSpec{Devices: devices}}
}

// NewClaimTemplate builds a ResourceClaimTemplate, from which each pod gets a claim of its own.
func NewClaimTemplate(namespace, name string, devices resourcev1.DeviceClaim) *resourcev1.ResourceClaimTemplate {
	return &resourcev1.ResourceClaimTemplate{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       resourcev1.ResourceClaimTemplateSpec{Spec: resourcev1.ResourceClaimSpec{Devices: devices}},
	}
}

// Claim gives the main container a claim of its own, made from a template.
func (b PodBuilder) Claim(template string) PodBuilder {
	return b.claim(corev1.PodResourceClaim{Name: template, ResourceClaimTemplateName: &template})
}

// Share gives the main container a claim that exists by itself.
func (b PodBuilder) Share(claim string) PodBuilder {
	return b.claim(corev1.PodResourceClaim{Name: claim, ResourceClaimName: &claim})
}

func (b PodBuilder) claim(claim corev1.PodResourceClaim) PodBuilder {
	return b.Edit(func(p *corev1.Pod) {
		resources := &p.Spec.Containers[0].Resources
		p.Spec.ResourceClaims, resources.Claims = append(p.Spec.ResourceClaims, claim), append(resources.Claims, corev1.ResourceClaim{Name: claim.Name})
	})
}

// AddDevices publishes n devices on each of some nodes, and the driver's class unless it exists.
// A node whose GPUs are devices is built with GPUs(0).
func (c *Cluster) AddDevices(ctx context.Context, d Driver, n int, nodes ...string) error {
	if err := client.IgnoreAlreadyExists(c.Objects.Create(ctx, d.Class())); err != nil {
		return err
	}
	for _, node := range nodes {
		if err := c.Objects.Create(ctx, d.Slice(node, n)); err != nil {
			return err
		}
	}
	return nil
}

// AllocatedDevices counts the devices that a claim holds.
func AllocatedDevices(claim *resourcev1.ResourceClaim) int {
	if claim.Status.Allocation == nil {
		return 0
	}
	return len(claim.Status.Allocation.Devices.Results)
}
