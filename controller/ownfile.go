package controller

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/muster/muster/internal/gang"
	"github.com/muster/muster/internal/versioned"
)

// ownFile is a key of a ConfigMap in Muster's namespace, which only the leader writes.
type ownFile struct {
	controller     *Controller
	configMap, key string
	// text is what it has, and written is when this leader last wrote it.
	text    string
	written time.Time
	// newer reports a format that only a later release knows, and that is left as it is.
	newer bool
}

func (c *Controller) ownFile(configMap, key string) *ownFile {
	return &ownFile{controller: c, configMap: configMap, key: key}
}

// read leaves the text empty if there is no such ConfigMap.
func (f *ownFile) read(ctx context.Context) error {
	cm, err := f.controller.Client.CoreV1().ConfigMaps(f.controller.Namespace).Get(ctx, f.configMap, metav1.GetOptions{})
	if err == nil {
		f.text = cm.Data[f.key]
	} else if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// decodeOwn gives the zero value for a text that cannot be read.
func decodeOwn[T any](f *ownFile, decode func(string) (T, error)) T {
	value, err := decode(f.text)
	if f.newer = errors.Is(err, versioned.ErrNewer); err != nil {
		f.controller.Log.Error(err, "Starting without it")
	}
	return value
}

// save writes a text that has changed, unless the last write was less than an interval ago.
// It logs a failure, and reports whether the file has the text now.
func (f *ownFile) save(ctx context.Context, interval time.Duration, encode func() string) (saved bool) {
	if f.newer || time.Since(f.written) < interval {
		return false
	}
	text := encode()
	if text == f.text {
		return true
	}
	configMaps := f.controller.Client.CoreV1().ConfigMaps(f.controller.Namespace)
	cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: f.configMap, Labels: map[string]string{gang.LabelManagedBy: gang.Manager}}, Data: map[string]string{f.key: text}}
	_, err := configMaps.Update(ctx, cm, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = configMaps.Create(ctx, cm, metav1.CreateOptions{})
	}
	if err == nil {
		f.text, f.written = text, time.Now()
	} else if ctx.Err() == nil {
		f.controller.Log.Error(err, "Writing a ConfigMap", "name", f.configMap)
	}
	return err == nil
}
