// Command page bundles ui-patches/src into the scripts that server/page embeds. It needs no Node.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/evanw/esbuild/pkg/api"
)

// script is the page, built for one shell.
type script struct {
	name, entry string
	// react is the file that stands for the module of that name.
	react string
}

var scripts = []script{
	{name: "extension.js", entry: "extension.tsx", react: "runtime/borrowed.ts"},
	{name: "standalone.js", entry: "standalone/main.tsx", react: "runtime/own.ts"},
}

func main() {
	if err := bundleAll("ui-patches/src", "server/page/bundle"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func bundleAll(source, output string) error {
	if err := os.MkdirAll(output, 0o755); err != nil {
		return err
	}
	for _, s := range scripts {
		code, err := s.bundle(source)
		if err != nil {
			return fmt.Errorf("bundling %s:\n%w", s.name, err)
		}
		path := filepath.Join(output, s.name)
		if old, _ := os.ReadFile(path); bytes.Equal(old, code) {
			continue
		}
		if err := os.WriteFile(path, code, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func (s script) bundle(source string) ([]byte, error) {
	source, err := filepath.Abs(source)
	if err != nil {
		return nil, err
	}
	result := api.Build(api.BuildOptions{
		AbsWorkingDir: source, EntryPoints: []string{"./" + s.entry}, Alias: map[string]string{"react": "./" + s.react},
		Bundle: true, Format: api.FormatIIFE, Target: api.ES2020, Loader: map[string]api.Loader{".css": api.LoaderText},
		MinifyWhitespace: true, MinifySyntax: true,
		// Other people's extensions follow ours in extensions.js. The block keeps our "use strict",
		// and any exception of ours, away from them.
		Banner: map[string]string{"js": `try{(function(){`},
		Footer: map[string]string{"js": `})()}catch(error){console.error("Cluster access:",error)}`},
	})
	// One of the warnings is the use of a part of React that our runtime does not have.
	if problems := slices.Concat(result.Errors, result.Warnings); len(problems) > 0 {
		return nil, errors.New(strings.Join(api.FormatMessages(problems, api.FormatMessagesOptions{}), ""))
	}
	return result.OutputFiles[0].Contents, nil
}
