//go:build e2e

package rig

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// Image describes a container image of one layer. No registry is involved:
// each node imports the archives that it finds when it starts.
type Image struct {
	Name       string
	Entrypoint []string
	Env        []string
	// Programs maps a path in the image to a program on the host, which brings its shared libraries.
	Programs map[string]string
	// Files maps a path to its content, and Links to its target.
	Files, Links map[string]string
}

// Save writes the image in the format of `docker save`.
func (i Image) Save(path string) error {
	layer, err := i.layer()
	if err != nil {
		return fmt.Errorf("image %s: %w", i.Name, err)
	}
	config, err := json.Marshal(imageConfig{
		Architecture: runtime.GOARCH,
		OS:           "linux",
		Config:       processConfig{Entrypoint: i.Entrypoint, Env: i.Env},
		RootFS:       rootFS{Type: "layers", DiffIDs: []string{fmt.Sprintf("sha256:%x", sha256.Sum256(layer))}},
	})
	if err != nil {
		return err
	}
	manifest := fmt.Appendf(nil, `[{"Config": "config.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`, i.Name)
	content, err := archive(map[string][]byte{"manifest.json": manifest, "config.json": config, "layer.tar": layer}, nil)
	if err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}

type imageConfig struct {
	Architecture string        `json:"architecture"`
	OS           string        `json:"os"`
	Config       processConfig `json:"config"`
	RootFS       rootFS        `json:"rootfs"`
}

type processConfig struct{ Entrypoint, Env []string }

type rootFS struct {
	Type    string   `json:"type"`
	DiffIDs []string `json:"diff_ids"`
}

func (i Image) layer() ([]byte, error) {
	sources := maps.Clone(i.Programs)
	for _, program := range i.Programs {
		for _, library := range libraries(program) {
			sources[library] = library
		}
	}
	files := map[string][]byte{}
	for path, source := range sources {
		content, err := os.ReadFile(source)
		if err != nil {
			return nil, err
		}
		files[path] = content
	}
	for path, content := range i.Files {
		files[path] = []byte(content)
	}
	return archive(files, i.Links)
}

var absolutePath = regexp.MustCompile(`/\S+`)

func libraries(program string) []string {
	out, _ := exec.Command("ldd", program).Output() // It fails for a static program, which needs none.
	if bytes.Contains(out, []byte("statically linked")) {
		// This is a position-independent one. It has no library, but may still name the loader, which the shell has too.
		return libraries("/bin/sh")
	}
	return absolutePath.FindAllString(string(out), -1)
}

func archive(files map[string][]byte, links map[string]string) ([]byte, error) {
	var buffer bytes.Buffer
	w := tar.NewWriter(&buffer)
	for _, path := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{Name: strings.TrimPrefix(path, "/"), Mode: 0o755, Size: int64(len(files[path]))}
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := w.Write(files[path]); err != nil {
			return nil, err
		}
	}
	for _, path := range slices.Sorted(maps.Keys(links)) {
		header := &tar.Header{Name: strings.TrimPrefix(path, "/"), Typeflag: tar.TypeSymlink, Linkname: links[path]}
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return buffer.Bytes(), err
}
