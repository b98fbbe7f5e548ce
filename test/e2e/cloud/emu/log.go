package emu

import "sync"

// Log is a list that handlers append to while tests read it. The zero value is ready.
type Log[T any] struct {
	mu      sync.Mutex
	entries []T
}

// Add appends an entry. The returned function replaces it, so that a call can be logged on
// arrival, and be visible while it hangs, and still gain its outcome.
func (l *Log[T]) Add(entry T) (replace func(T)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	index := len(l.entries)
	l.entries = append(l.entries, entry)
	return func(entry T) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.entries[index] = entry
	}
}

// Select returns the entries that match, oldest first.
func (l *Log[T]) Select(match func(T) bool) []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	var selected []T
	for _, entry := range l.entries {
		if match(entry) {
			selected = append(selected, entry)
		}
	}
	return selected
}
