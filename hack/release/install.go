package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// componentNames are the other names that the binary answers to.
var componentNames = []string{
	"argocd-application-controller", "argocd-applicationset-controller", "argocd-cluster-registrar", "argocd-cmp-server",
	"argocd-commit-server", "argocd-dex", "argocd-git-ask-pass", "argocd-k8s-auth", "argocd-notifications",
	"argocd-repo-server", "argocd-server",
}

// install renames the new binary into place, since one that is running cannot be overwritten.
func install(binary, dir string) error {
	content, err := os.ReadFile(binary)
	if err != nil {
		return err
	}
	next := filepath.Join(dir, ".argocd.new")
	defer func() { _ = os.Remove(next) }()
	if err = os.MkdirAll(dir, 0o755); err == nil {
		err = os.WriteFile(next, content, 0o755)
	}
	if err != nil {
		return fmt.Errorf("%w. Name a PREFIX that you can write to, as in `make install PREFIX=$HOME/.local`", err)
	}
	if err := errors.Join(os.Chmod(next, 0o755), os.Rename(next, filepath.Join(dir, "argocd"))); err != nil {
		return err
	}
	fmt.Println("Installed", filepath.Join(dir, "argocd"))
	return linkComponents(dir)
}

func linkComponents(dir string) error {
	for _, name := range componentNames {
		link := filepath.Join(dir, name)
		if err := os.Remove(link); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := os.Symlink("argocd", link); err != nil {
			return err
		}
	}
	return nil
}
