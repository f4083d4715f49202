package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
)

// profile records ten seconds of each server's CPU into a directory, if one is given. The result waits for the files.
func (r *rig) profile(ctx context.Context, dir, trial string) (wait func() error) {
	var group errgroup.Group
	if dir == "" {
		return group.Wait
	}
	servers := map[string]string{"apiserver": r.APIServer.URL, "scheduler": r.Scheduler.URL}
	if r.Muster != nil {
		servers["muster"], servers["bundled"] = r.Muster.Replicas[0].PprofURL, r.MusterScheduler.URL
	}
	for name, url := range servers {
		group.Go(func() error {
			return r.download(ctx, url+"/debug/pprof/profile?seconds=10", filepath.Join(dir, fmt.Sprintf("%s-%s-%s.prof", trial, r, name)))
		})
	}
	return group.Wait
}

func (r *rig) download(ctx context.Context, url, file string) error {
	client, err := rest.HTTPClientFor(r.Config)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return os.WriteFile(file, body, 0o644)
}
