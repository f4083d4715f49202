package simnode

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

// logLimit bounds what is kept of one run of a container. The rest is dropped.
const logLimit = 16 << 20

// logBuffer only grows, so a reader may keep a slice of it.
type logBuffer struct {
	mu      sync.Mutex
	text    []byte
	done    bool
	changed chan struct{}
}

func newLogBuffer() *logBuffer { return &logBuffer{changed: make(chan struct{})} }

func (b *logBuffer) Write(p []byte) (int, error) {
	b.update(func() { b.text = append(b.text, p[:min(len(p), logLimit-len(b.text))]...) })
	return len(p), nil
}

func (b *logBuffer) close() { b.update(func() { b.done = true }) }

func (b *logBuffer) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	close(b.changed)
	b.changed = make(chan struct{})
}

func (b *logBuffer) read() (text []byte, done bool, changed <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text, b.done, b.changed
}

// end is as much as a kubelet puts in a termination message.
func (b *logBuffer) end() string {
	const lines, size = 80, 2048
	text, _, _ := b.read()
	return strings.ToValidUTF8(string(text[max(tailOffset(text, lines), len(text)-size):]), "?")
}

func (b *logBuffer) closed() bool {
	_, done, _ := b.read()
	return done
}

func (k *Kubelet) newLogServer() *http.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", k.serveLog)
	return &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
}

// serveLog understands follow, previous and tailLines.
func (k *Kubelet) serveLog(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	buffer, err := k.findLog(r.PathValue("namespace"), r.PathValue("pod"), r.PathValue("container"), query.Get("previous") == "true")
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	sent := 0
	if n, err := strconv.Atoi(query.Get("tailLines")); err == nil {
		text, _, _ := buffer.read()
		sent = tailOffset(text, n)
	}
	for {
		text, done, changed := buffer.read()
		if _, err := w.Write(text[sent:]); err != nil || done || query.Get("follow") != "true" {
			return
		}
		sent = len(text)
		w.(http.Flusher).Flush()
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		}
	}
}

// tailOffset is where the last n lines of text begin.
func tailOffset(text []byte, n int) int {
	offset := len(text)
	for ; n > 0 && offset > 0; n-- {
		offset = bytes.LastIndexByte(text[:offset-1], '\n') + 1
	}
	return offset
}

func (k *Kubelet) findLog(namespace, name, containerName string, previous bool) (buffer *logBuffer, err error) {
	err = k.named(namespace, name).with(containerName, func(c *container) error {
		buffer = c.log
		if previous && c.status.State.Waiting == nil {
			buffer = c.previous
		}
		switch {
		case buffer != nil:
			return nil
		case previous:
			return fmt.Errorf("previous terminated container %q in pod %q not found", containerName, name)
		}
		return fmt.Errorf("container %q in pod %q is waiting to start: %s", containerName, name, c.status.State.Waiting.Reason)
	})
	return buffer, err
}

func (k *Kubelet) named(namespace, name string) *worker {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, w := range k.pods {
		if pod := w.latest.Load(); pod.Namespace == namespace && pod.Name == name {
			return w
		}
	}
	return nil
}
