// Gen writes the kustomize base from the chart. `go generate` runs it in manifests.
package main

import (
	"bytes"
	"log"
	"os"

	"github.com/muster/muster/manifests"
)

func main() {
	out := bytes.NewBufferString("# Code generated from ../chart by go generate. DO NOT EDIT.\n")
	if _, err := manifests.Write(out, manifests.Options{}); err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile("kustomize/muster.yaml", out.Bytes(), 0o644); err != nil {
		log.Fatal(err)
	}
}
