package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
)

const fieldManager = "fleet"

// Apply applies YAML or JSON documents in order, server-side. A namespaced object that names no
// namespace goes to "default".
func (c *Cluster) Apply(ctx context.Context, manifests string) error {
	return c.ApplyIn(ctx, metav1.NamespaceDefault, manifests)
}

// ApplyIn is Apply with another namespace for the objects that name none.
func (c *Cluster) ApplyIn(ctx context.Context, namespace, manifests string) error {
	objects, err := decodeObjects(manifests)
	if err != nil {
		return err
	}
	return c.applyObjects(ctx, namespace, objects...)
}

func decodeObjects(manifests string) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(manifests), 4096); ; {
		var content map[string]any
		if err := decoder.Decode(&content); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, fmt.Errorf("decoding manifests: %w", err)
		}
		if len(content) > 0 {
			objects = append(objects, &unstructured.Unstructured{Object: content})
		}
	}
}

func newObject(apiVersion, kind, name string, fields map[string]any) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: fields}
	object.SetAPIVersion(apiVersion)
	object.SetKind(kind)
	object.SetName(name)
	return object
}

func (c *Cluster) applyObjects(ctx context.Context, namespace string, objects ...*unstructured.Unstructured) error {
	for _, object := range objects {
		client, err := c.clientFor(ctx, object.GroupVersionKind(), cmp.Or(object.GetNamespace(), namespace))
		if err == nil {
			_, err = client.Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
		}
		if err != nil {
			return fmt.Errorf("applying %s %q to %s: %w", object.GetKind(), object.GetName(), c.Name, err)
		}
	}
	return nil
}

// clientFor waits for an unknown kind, since a CRD is served a moment after it is created.
func (c *Cluster) clientFor(ctx context.Context, kind schema.GroupVersionKind, namespace string) (dynamic.ResourceInterface, error) {
	if kind.Kind == "" || kind.Version == "" {
		return nil, errors.New("the object needs an apiVersion and a kind")
	}
	var mapping *meta.RESTMapping
	err := Wait(ctx, "the kind to be served", func(context.Context) (err error) {
		if mapping, err = c.mapper.RESTMapping(kind.GroupKind(), kind.Version); err != nil {
			c.mapper.Reset()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		return c.Dynamic.Resource(mapping.Resource), nil
	}
	return c.Dynamic.Resource(mapping.Resource).Namespace(namespace), nil
}

// CreateNamespace creates a namespace unless it exists.
func (c *Cluster) CreateNamespace(ctx context.Context, name string) error {
	return c.applyObjects(ctx, "", newObject("v1", "Namespace", name, nil))
}
