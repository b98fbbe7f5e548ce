// Command patch keeps the patched copies of Argo CD and gitops-engine under .build.
//
//	patch apply                copy the modules, apply patches/ and write go.work
//	patch save NAME [FILE...]  fold the edits made under .build into patches/NAME.patch
//	patch rebase               move the patches to the versions that go.mod now requires
//	patch copy NAME [GLOB...]  write .build/NAME/go.work, for other copies with only these patches
//	patch list                 bring the table in docs/patches.md up to date
//
// Every patch is a unified diff against the untouched module, so patches do not depend on each
// other's order and one can be dropped without renumbering the lines of the rest.
package main

import (
	"errors"
	"fmt"
	"os"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "patch:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	modules, err := downloadModules()
	if err != nil {
		return err
	}
	w := workspace{root: ".", modules: modules}
	switch {
	case len(args) == 1 && args[0] == "apply":
		return w.apply()
	case len(args) >= 2 && args[0] == "save":
		return w.save(args[1], args[2:])
	case len(args) == 1 && args[0] == "rebase":
		return w.rebase(download)
	case len(args) >= 2 && args[0] == "copy":
		return w.copyWith(args[1], args[2:])
	case len(args) == 1 && args[0] == "list":
		return w.list()
	}
	return errors.New("usage: patch apply | patch save NAME [FILE...] | patch rebase | patch copy NAME [GLOB...] | patch list")
}
