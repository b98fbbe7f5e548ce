package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
)

// module is an untouched upstream module in the module cache.
type module struct {
	Path, Version, Dir string
}

// patchedModules maps a folder under .build to the module that it is a copy of.
var patchedModules = map[string]string{
	"argo-cd":       "github.com/argoproj/argo-cd/v2",
	"gitops-engine": "github.com/argoproj/gitops-engine",
	// Only for the local fleet's API server; argocd links none of the patched code.
	"apiextensions-apiserver": "k8s.io/apiextensions-apiserver",
}

func downloadModules() (map[string]module, error) {
	modules := map[string]module{}
	for folder, path := range patchedModules {
		m, err := download(path)
		if err != nil {
			return nil, err
		}
		modules[folder] = m
	}
	return modules, nil
}

// download fetches a module, at go.mod's version unless the query names one.
func download(query string) (module, error) {
	cmd := exec.Command("go", "mod", "download", "-json", query)
	cmd.Env = append(os.Environ(), "GOWORK=off")
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return module{}, fmt.Errorf("downloading %s: %w: %s", query, err, bytes.TrimSpace(out))
	}
	var m module
	err = json.Unmarshal(out, &m)
	return m, err
}
