package clustersecret

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
)

// kind is a JSON type, as a message names it.
type kind string

const (
	null    kind = "null"
	boolean kind = "true or false"
	number  kind = "a number"
	text    kind = "a string"
	list    kind = "a list"
	object  kind = "an object"
)

// node is a parsed value. It keeps the order of keys and their repeats, which both matter to
// encoding/json.
type node struct {
	kind kind
	// scalar is a string's content, or the spelling of a number or boolean.
	scalar string
	// untyped marks an unquoted YAML scalar, which is a string wherever one is expected.
	untyped bool
	items   []*node
	members []member
}

type member struct {
	key   string
	at    position
	value *node
}

type position struct{ line, column int }

func (p position) String() string { return fmt.Sprintf("line %d, column %d", p.line, p.column) }

// codeFence keeps the first line break, so that positions stay true.
var codeFence = regexp.MustCompile("(?s)^\\s*```\\w*(\\r?\\n.*)```\\s*$")

// parse reads a config in any syntax that we accept, and names the forms in it that are not JSON.
func parse(raw []byte) (root *node, forms []string, err *diagnosis.Error) {
	if len(raw) > MaxConfigBytes {
		return nil, nil, invalid("config is larger than the limit of %d KiB", MaxConfigBytes>>10).
			WithFix("Shorten it: caData needs only the cluster's own CA.")
	}
	if decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw); err == nil && !bytes.Equal(decoded, raw) {
		raw, forms = decoded, []string{"a byte order mark"}
	}
	if fenced := codeFence.FindSubmatch(raw); fenced != nil {
		raw, forms = fenced[1], append(forms, "a Markdown code fence")
	}
	p := &parser{source: string(raw), at: position{1, 1}, forms: forms}
	switch p.skipBlanks(); {
	case p.rest() == "" && p.err == nil:
		return &node{kind: null}, append(p.forms, "a blank config"), nil
	case p.err != nil || strings.ContainsAny(p.rest()[:1], "{[") || json.Valid(raw):
		root = p.document()
		return root, p.forms, p.err
	}
	root, err = parseYAML(raw)
	return root, append(forms, "YAML"), err
}

func tooDeep() *diagnosis.Error {
	return invalid("config is nested deeper than the limit of %d levels", MaxConfigDepth).WithFix("Remove the keys that Argo CD does not read.")
}

func (n *node) appendJSON(out []byte) []byte {
	switch n.kind {
	case null:
		return append(out, "null"...)
	case text:
		return appendQuoted(out, n.scalar)
	case list:
		out = append(out, '[')
		for _, item := range n.items {
			out = append(item.appendJSON(out), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']')
	case object:
		out = append(out, '{')
		for _, m := range n.members {
			out = append(appendQuoted(out, m.key), ':')
			out = append(m.value.appendJSON(out), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), '}')
	}
	return append(out, n.scalar...)
}

func appendQuoted(out []byte, s string) []byte {
	quoted, _ := json.Marshal(s) // cannot fail for a string
	return append(out, quoted...)
}

// unquoted gives a word the type that it has in JSON.
func unquoted(word string) *node {
	switch {
	case word == "null":
		return &node{kind: null}
	case word == "true" || word == "false":
		return &node{kind: boolean, scalar: word}
	case word != "" && strings.ContainsAny(word[:1], "-0123456789") && json.Valid([]byte(word)):
		return &node{kind: number, scalar: word}
	}
	return &node{kind: text, scalar: word}
}
