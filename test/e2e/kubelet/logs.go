package kubelet

import (
	"fmt"
	"net/http"
	"strconv"
	"time"
)

type logLine struct {
	at   time.Time
	text string
}

// Log appends lines to the pod's log. Followers see them at once.
func (p *Pod) Log(lines ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, text := range lines {
		p.lines = append(p.lines, logLine{at: time.Now(), text: text})
	}
	close(p.logged)
	p.logged = make(chan struct{})
}

func (p *Pod) logSoFar() (lines []logLine, grown <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lines, p.logged
}

// serveLogs honours follow, tailLines and timestamps.
func serveLogs(w http.ResponseWriter, r *http.Request, pod *Pod) {
	query := r.URL.Query()
	lines, grown := pod.logSoFar()
	next := 0
	if tail, err := strconv.Atoi(query.Get("tailLines")); err == nil && tail >= 0 {
		next = max(0, len(lines)-tail)
	}
	w.Header().Set("Content-Type", "text/plain")
	for {
		for _, line := range lines[next:] {
			text := line.text
			if query.Get("timestamps") == "true" {
				text = line.at.UTC().Format(time.RFC3339Nano) + " " + text
			}
			if _, err := fmt.Fprintln(w, text); err != nil {
				return
			}
		}
		next = len(lines)
		if query.Get("follow") != "true" || http.NewResponseController(w).Flush() != nil {
			return
		}
		select {
		case <-grown:
			lines, grown = pod.logSoFar()
		case <-r.Context().Done():
			return
		}
	}
}
