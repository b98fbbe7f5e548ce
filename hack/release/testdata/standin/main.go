// Command standin plays the official image's argocd: a stripped program that embeds a web UI.
package main

import (
	"embed"
	"fmt"
)

//go:embed dist/app
var ui embed.FS

func main() {
	index, err := ui.ReadFile("dist/app/index.html")
	fmt.Println("stand-in", len(index), err)
}
