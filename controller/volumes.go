package controller

import (
	"slices"
	"strings"

	"github.com/puzpuzpuz/xsync/v4"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/member"
	"github.com/muster/muster/internal/volumes"
)

const indexClass = "class"

// storage implements volumes.Storage, and tells the gangs that wait with claims when it changes.
type storage struct {
	claims  store[*volumes.Claim]
	volumes store[*volumes.Volume]
	classes store[*volumes.Class]
	waiting *xsync.Map[gang.Key, bool]
}

func (c *Controller) watchStorage() *storage {
	s := &storage{waiting: xsync.NewMap[gang.Key, bool]()}
	// Volumes and classes have no namespace, and so concern all.
	changed := func(namespace string) {
		for key := range s.waiting.All() {
			if namespace == "" || namespace == key.Namespace {
				c.changed(key)
			}
		}
	}
	claim, volume, class := func(c *volumes.Claim) { changed(c.Namespace) }, func(*volumes.Volume) { changed("") }, func(*volumes.Class) { changed("") }
	core := c.Client.CoreV1().RESTClient()
	s.claims = watch(&c.watches, &corev1.PersistentVolumeClaim{}, source[*corev1.PersistentVolumeClaim, *volumes.Claim]{
		client: core, resource: "persistentvolumeclaims", reduce: volumes.ClaimOf, set: claim, remove: claim,
	})
	s.volumes = watch(&c.watches, &corev1.PersistentVolume{}, source[*corev1.PersistentVolume, *volumes.Volume]{
		client: core, resource: "persistentvolumes", reduce: volumes.VolumeOf, set: volume, remove: volume,
		indexes: map[string]func(*volumes.Volume) string{indexClass: (*volumes.Volume).AvailableIn},
	})
	s.classes = watch(&c.watches, &storagev1.StorageClass{}, source[*storagev1.StorageClass, *volumes.Class]{
		client: c.Client.StorageV1().RESTClient(), resource: "storageclasses", reduce: volumes.ClassOf, set: class, remove: class,
	})
	return s
}

// needsOf notes the gang's interest before it looks, so that no change falls in between.
func (s *storage) needsOf(key gang.Key, members []*member.Member) volumes.Needs {
	if !slices.ContainsFunc(members, func(m *member.Member) bool { return len(m.Claims) > 0 && m.Waits() }) {
		s.waiting.Delete(key)
		return volumes.Needs{}
	}
	s.waiting.Store(key, true)
	return volumes.NeedsOf(s, members)
}

func (s *storage) Claim(namespace, name string) *volumes.Claim {
	claim, _ := s.claims.get(namespace, name)
	return claim
}

func (s *storage) Volume(name string) *volumes.Volume {
	volume, _ := s.volumes.get("", name)
	return volume
}

func (s *storage) Class(name string) *volumes.Class {
	class, _ := s.classes.get("", name)
	return class
}

func (s *storage) Available(class string) []*volumes.Volume {
	return slices.SortedFunc(slices.Values(s.volumes.by(indexClass, class)), func(a, b *volumes.Volume) int { return strings.Compare(a.Name, b.Name) })
}
