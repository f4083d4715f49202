package main

import (
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	imagePlatforms = "linux/amd64,linux/arm64"
	// localName is the chart's default. No registry has it.
	localName = "localhost/muster"
)

// image builds one image for several platforms, and pushes it or writes it to a tar.
func image(ctx context.Context, c *checkout, args []string) error {
	flags := flag.NewFlagSet("image", flag.ContinueOnError)
	flags.SetOutput(c.log)
	reference := flags.String("name", localName, "`reference` of the image; the tag is "+c.version+" unless it has one")
	push := flags.Bool("push", false, "push to the registry in -name, with the credentials of a Docker or Podman login")
	file := flags.String("o", "dist/muster-image.tar", "`file` to write an OCI archive to, unless pushing")
	list := flags.String("platform", imagePlatforms, "comma-separated `platforms`")
	prebuilt := flags.String("binary", "", "wrap this static `file`, for one -platform, and build nothing")
	if err := parseFlags(flags, args); err != nil {
		return err
	}
	platforms, err := parsePlatforms(*list, imagePlatforms)
	if err != nil {
		return err
	}
	tag, err := parseTag(*reference, c.version, *push)
	if err != nil {
		return err
	}
	binaryFor := c.build
	if *prebuilt != "" {
		if len(platforms) > 1 {
			return errors.New("-binary needs a single -platform")
		}
		binaryFor = func(_ context.Context, p platform) ([]byte, error) { return readStatic(c.path(*prebuilt), p) }
	}

	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, p := range platforms {
		binary, err := binaryFor(ctx, p)
		if err != nil {
			return err
		}
		img, err := wrap(c, binary, p)
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add:        img,
			Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: p.os, Architecture: p.arch}},
		})
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	if *push {
		fmt.Fprintf(c.log, "Pushing %s@%s\n", tag.Name(), digest)
		return remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	}
	fmt.Fprintf(c.log, "Writing %s@%s to %s\n", tag.Name(), digest, c.path(*file))
	return writeArchive(c.path(*file), tag, index)
}

// parseTag insists on a host, so that nothing goes to a registry that nobody named.
func parseTag(reference, version string, push bool) (name.Tag, error) {
	host, _, found := strings.Cut(reference, "/")
	switch {
	case !found || host != "localhost" && !strings.ContainsAny(host, ".:"):
		return name.Tag{}, fmt.Errorf("-name is %q: expected HOST/REPOSITORY[:TAG]", reference)
	case push && host == "localhost":
		return name.Tag{}, errors.New("-push needs -name with your registry: HOST/REPOSITORY[:TAG]")
	}
	return name.NewTag(reference, name.WithDefaultTag(version))
}

// readStatic refuses a binary that could not start in an otherwise empty image.
func readStatic(path string, p platform) ([]byte, error) {
	binary, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	file, err := elf.NewFile(bytes.NewReader(binary))
	if err != nil {
		return nil, fmt.Errorf("%s is no Linux binary: %w", path, err)
	}
	if machines := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}; file.Machine != machines[p.arch] {
		return nil, fmt.Errorf("%s is for %s, not for %s", path, file.Machine, p)
	}
	if slices.ContainsFunc(file.Progs, func(prog *elf.Prog) bool { return prog.Type == elf.PT_INTERP }) {
		return nil, fmt.Errorf("%s is linked dynamically, and the image has no C library: build it with CGO_ENABLED=0", path)
	}
	return binary, nil
}

// wrap makes an image of the binary and its licence, and nothing else.
func wrap(c *checkout, binary []byte, p platform) (v1.Image, error) {
	licence, err := os.ReadFile(c.path("LICENSE"))
	if err != nil {
		return nil, err
	}
	files, err := compressedArchive([]entry{{name: "LICENSE", mode: 0o444, data: licence}, {name: "muster", mode: 0o555, data: binary}})
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer))
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           p.os,
		Architecture: p.arch,
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/muster"},
			User:       "65532:65532",
			Labels: map[string]string{
				"org.opencontainers.image.title":    "muster",
				"org.opencontainers.image.version":  c.version,
				"org.opencontainers.image.licenses": "Apache-2.0",
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(mutate.ConfigMediaType(mutate.MediaType(base, types.OCIManifestSchema1), types.OCIConfigJSON), layer)
}

// writeArchive writes an OCI layout as a tar, named so that containerd imports it under tag.
func writeArchive(path string, tag name.Tag, index v1.ImageIndex) error {
	dir, err := os.MkdirTemp("", "muster-image-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if _, err := layout.Write(dir, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{
		Add: index,
		Descriptor: v1.Descriptor{Annotations: map[string]string{
			"io.containerd.image.name":          strings.Replace(tag.Name(), name.DefaultRegistry, "docker.io", 1),
			"org.opencontainers.image.ref.name": tag.TagStr(),
		}},
	})); err != nil {
		return err
	}
	entries, err := readTree(dir, "")
	if err != nil {
		return err
	}
	data, err := archive(entries)
	if err != nil {
		return err
	}
	return save(path, data)
}
