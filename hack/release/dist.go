package main

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// archiveTime is fixed, so that the same commit gives the same checksums. Zip knows no earlier one.
var archiveTime = time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)

// dist writes checksums.txt last: without it, the archives in out are not a whole release.
func dist(build func(platform, string) error, checkout, out, version string, platforms []platform) error {
	checksums := filepath.Join(out, "checksums.txt")
	if err := errors.Join(os.MkdirAll(out, 0o755), os.RemoveAll(checksums)); err != nil {
		return err
	}
	var lines strings.Builder
	for _, p := range platforms {
		name := fmt.Sprintf("argocd-keyless_%s_%s_%s", version, p.os, p.arch)
		file, pack := name+".tar.gz", writeTar
		if p.os == "windows" {
			file, pack = name+".zip", writeZip
		}
		staging, err := os.MkdirTemp("", "dist")
		if err != nil {
			return err
		}
		var sum []byte
		if err = stage(build, checkout, p, filepath.Join(staging, name)); err == nil {
			sum, err = writeArchive(filepath.Join(out, file), os.DirFS(staging), pack)
		}
		if err := errors.Join(err, os.RemoveAll(staging)); err != nil {
			return err
		}
		fmt.Fprintf(&lines, "%x  %s\n", sum, file)
		fmt.Println("Wrote", filepath.Join(out, file))
	}
	return os.WriteFile(checksums, []byte(lines.String()), 0o644)
}

// stage lays out one archive. Only Linux runs the servers, so the others get the CLI alone.
func stage(build func(platform, string) error, checkout string, p platform, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, name := range []string{"LICENSE", "NOTICE", "README.md"} {
		text, err := os.ReadFile(filepath.Join(checkout, name))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o644); err != nil {
			return err
		}
	}
	for _, name := range []string{"docs", "manifests"} {
		if err := os.CopyFS(filepath.Join(dir, name), os.DirFS(filepath.Join(checkout, name))); err != nil {
			return fmt.Errorf("copying %s: %w", name, err)
		}
	}
	switch p.os {
	case "windows":
		return build(p, filepath.Join(dir, "argocd.exe"))
	case "linux":
		if err := linkComponents(dir); err != nil {
			return err
		}
	}
	return build(p, filepath.Join(dir, "argocd"))
}

func writeArchive(path string, files fs.FS, pack func(io.Writer, fs.FS) error) ([]byte, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	hash := sha256.New()
	err = errors.Join(pack(io.MultiWriter(file, hash), files), file.Close())
	return hash.Sum(nil), err
}

// eachFile visits regular files and links, with a mode that does not depend on the umask.
func eachFile(files fs.FS, visit func(name string, mode fs.FileMode, content []byte) error) error {
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if entry.Type() == fs.ModeSymlink {
			target, err := fs.ReadLink(files, name)
			if err != nil {
				return err
			}
			return visit(name, fs.ModeSymlink|0o777, []byte(target))
		}
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		if strings.TrimSuffix(entry.Name(), ".exe") == "argocd" {
			return visit(name, 0o755, content)
		}
		return visit(name, 0o644, content)
	})
}

func writeTar(out io.Writer, files fs.FS) error {
	compressed := gzip.NewWriter(out)
	archive := tar.NewWriter(compressed)
	err := eachFile(files, func(name string, mode fs.FileMode, content []byte) error {
		header := &tar.Header{Name: name, Mode: int64(mode.Perm()), ModTime: archiveTime}
		if mode.Type() == fs.ModeSymlink {
			header.Typeflag, header.Linkname = tar.TypeSymlink, string(content)
			return archive.WriteHeader(header)
		}
		header.Size = int64(len(content))
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, err := archive.Write(content)
		return err
	})
	return errors.Join(err, archive.Close(), compressed.Close())
}

func writeZip(out io.Writer, files fs.FS) error {
	archive := zip.NewWriter(out)
	err := eachFile(files, func(name string, mode fs.FileMode, content []byte) error {
		header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: archiveTime}
		header.SetMode(mode)
		entry, err := archive.CreateHeader(header)
		if err == nil {
			_, err = entry.Write(content)
		}
		return err
	})
	return errors.Join(err, archive.Close())
}
