package outage

import (
	"context"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// rewound tells whether the cluster is now at an earlier resource version than its watches were. An
// API server accepts a watch from its future, and sends nothing until it gets there.
func (m *Monitor) rewound() bool {
	witness, position := m.witness()
	if witness == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(m.lifetime, checkTimeout)
	defer cancel()
	list, err := witness.ResourceInterface.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return false
	}
	current, err := strconv.ParseUint(list.GetResourceVersion(), 10, 64)
	return err == nil && current < position
}

// witness returns the working stream of a core resource that had got furthest. There is none after
// mere throttling, which breaks no watch.
func (m *Monitor) witness() (witness *stream, furthest uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.streams {
		position, _ := strconv.ParseUint(s.position, 10, 64)
		if m.wasCut && s.worked && s.key.resource.Group == "" && position > furthest {
			witness, furthest = s, position
		}
	}
	return witness, furthest
}
