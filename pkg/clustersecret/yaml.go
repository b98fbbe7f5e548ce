package clustersecret

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/argocd-keyless/argocd-keyless/pkg/diagnosis"
)

var (
	yamlErrorLine = regexp.MustCompile(`^yaml: (line \d+):`)
	// YAML needs plain spaces in indentation and after a key, and web pages make those no-break ones.
	oddSpacing  = regexp.MustCompile(`(?m)^[ \t\x{a0}]*[\t\x{a0}]|[:-]\x{a0}`)
	plainSpaces = strings.NewReplacer("\t", "        ", "\u00a0", " ")
)

func parseYAML(raw []byte) (*node, *diagnosis.Error) {
	raw = bytes.TrimRight(raw, "\x00\x1a")
	documents, err := yamlDocuments(raw)
	if err != nil || bytes.Contains(raw, []byte(":\u00a0")) {
		documents, err = yamlDocuments([]byte(oddSpacing.ReplaceAllStringFunc(string(raw), plainSpaces.Replace)))
	}
	switch {
	case err != nil && strings.Contains(err.Error(), "exceeded max depth"):
		return nil, tooDeep()
	case err != nil:
		// The library's own message can quote the input.
		where := ""
		if line := yamlErrorLine.FindStringSubmatch(err.Error()); line != nil {
			where = " near " + line[1]
		}
		return nil, invalid("config is neither JSON nor valid YAML%s", where).WithFix("Check its braces, quotes and indentation.")
	case len(documents) == 0:
		return &node{kind: null}, nil
	case len(documents) > 1:
		return nil, invalid("config has a second YAML document at line %d", documents[1].Line).WithFix("Keep one.")
	}
	return fromYAML(documents[0], 1)
}

// yamlDocuments returns up to two documents that are not empty.
func yamlDocuments(raw []byte) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(raw)); len(documents) < 2; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if len(document.Content) > 0 && document.Content[0].Tag != "!!null" {
			documents = append(documents, document.Content[0])
		}
	}
	return documents, nil
}

func fromYAML(y *yaml.Node, depth int) (*node, *diagnosis.Error) {
	switch {
	case y.Kind == yaml.AliasNode || !strings.HasPrefix(y.Tag, "!!"):
		return nil, invalid("config has a YAML alias or tag at %s", position{y.Line, y.Column}).
			WithFix("Write the value out, in quotes if it starts with * or !.")
	case y.Kind == yaml.ScalarNode && y.Tag == "!!null":
		return &node{kind: null}, nil
	case y.Kind == yaml.ScalarNode && y.Style == 0:
		n := unquoted(y.Value)
		n.untyped = true
		return n, nil
	case y.Kind == yaml.ScalarNode:
		return &node{kind: text, scalar: y.Value}, nil
	case depth > MaxConfigDepth:
		return nil, tooDeep()
	case y.Kind == yaml.MappingNode && len(y.Content) > 0 && y.Content[0].Kind == yaml.MappingNode:
		// This is how YAML sees {{ .Values.x }}.
		return &node{kind: text, scalar: "{{ }}"}, nil
	}
	children := make([]*node, len(y.Content))
	for i, child := range y.Content {
		var err *diagnosis.Error
		if children[i], err = fromYAML(child, depth+1); err != nil {
			return nil, err
		}
	}
	if y.Kind == yaml.SequenceNode {
		return &node{kind: list, items: children}, nil
	}
	n := &node{kind: object}
	for i := 0; i+1 < len(children); i += 2 {
		key := y.Content[i]
		n.members = append(n.members, member{key.Value, position{key.Line, key.Column}, children[i+1]})
	}
	return n, nil
}
