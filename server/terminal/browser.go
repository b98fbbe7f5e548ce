package terminal

import (
	"errors"
	"io"
	"sync"
	"time"

	"k8s.io/client-go/tools/remotecommand"
)

const (
	// maxPaste is the most that one message of the browser can carry; Argo CD's session cuts the rest.
	maxPaste = 256 << 10
	// maxReplay bounds the input that is kept for the next shell, and maxFirstOutput the output that
	// is kept to see whether this one is missing.
	maxReplay      = 4 << 10
	maxFirstOutput = 1 << 10
	// maxPromptWait is how long input is held for a shell that prints no prompt.
	maxPromptWait = time.Second
)

// Session is Argo CD's side of the browser's socket. Its Read checks the user's rights each time.
type Session interface {
	io.ReadWriter
	remotecommand.TerminalSizeQueue
}

// browser is the only reader of a session. If each attempt read for itself, a shell that turns out
// to be missing would swallow the window's size and the first keys.
type browser struct {
	session Session
	// gone is closed when the session can no longer be read.
	gone chan struct{}

	mu         sync.Mutex
	changed    *sync.Cond
	input      []byte
	size       *remotecommand.TerminalSize
	readErr    error
	discarding bool
}

func listen(session Session, onGone func()) *browser {
	b := &browser{session: session, gone: make(chan struct{})}
	b.changed = sync.NewCond(&b.mu)
	go func() {
		for size := session.Next(); size != nil; size = session.Next() {
			b.update(func() { b.size = size })
		}
	}()
	go func() {
		b.readInput()
		close(b.gone)
		onGone()
	}()
	return b
}

func (b *browser) readInput() {
	for buffer := make([]byte, maxPaste); ; {
		n, err := b.session.Read(buffer)
		b.update(func() {
			for err == nil && len(b.input) > maxPaste && !b.discarding {
				b.changed.Wait()
			}
			if b.readErr = err; !b.discarding {
				b.input = append(b.input, buffer[:n]...)
			}
		})
		if err != nil {
			return
		}
	}
}

func (b *browser) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	b.changed.Broadcast()
}

func (b *browser) discardInput() { b.update(func() { b.discarding = true }) }

// departure tells whether the session has ended from the browser's side. io.EOF is a plain hang-up.
func (b *browser) departure() (left bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.readErr != nil, b.readErr
}

// Write never fails, since reading is what notices a browser that has left.
func (b *browser) Write(p []byte) (int, error) {
	if _, err := b.departure(); !errors.Is(err, io.EOF) {
		_, _ = b.session.Write(p)
	}
	return len(p), nil
}

// attempt is the terminal of one shell. It starts with the current size and all the input so far,
// but not before the shell has started: the node hangs up at once on a missing one, and data that
// meets the closed connection can take the node's report with it.
type attempt struct {
	browser *browser

	// The browser's lock guards the rest.
	offset      int
	size        *remotecommand.TerminalSize
	firstOutput []byte
	started     bool
	ended       bool
}

func (b *browser) newAttempt() *attempt { return &attempt{browser: b} }

// awaitStart counts from the first call, which follows the upgrade. It needs the browser's lock held.
func (a *attempt) awaitStart() {
	if a.started {
		return
	}
	timer := time.AfterFunc(maxPromptWait, func() { a.browser.update(func() { a.started = true }) })
	defer timer.Stop()
	for !a.started && !a.ended {
		a.browser.changed.Wait()
	}
}

func (a *attempt) Read(p []byte) (n int, err error) {
	b := a.browser
	b.update(func() {
		a.awaitStart()
		for !a.ended && a.offset == len(b.input) && b.readErr == nil {
			b.changed.Wait()
		}
		if a.ended || a.offset == len(b.input) {
			err = io.EOF
			return
		}
		n = copy(p, b.input[a.offset:])
		if a.offset += n; a.offset > maxReplay {
			b.input, a.offset = b.input[a.offset:], 0
		}
	})
	return n, err
}

// Next returns each new size of the window, and nil once the attempt has ended.
func (a *attempt) Next() *remotecommand.TerminalSize {
	b := a.browser
	b.mu.Lock()
	defer b.mu.Unlock()
	a.awaitStart()
	for !a.ended && a.size == b.size {
		b.changed.Wait()
	}
	if a.ended {
		return nil
	}
	a.size = b.size
	return a.size
}

func (a *attempt) Write(p []byte) (int, error) {
	var ended bool
	a.browser.update(func() {
		ended, a.started = a.ended, true
		a.firstOutput = append(a.firstOutput, p[:min(len(p), maxFirstOutput-len(a.firstOutput))]...)
	})
	if ended {
		return len(p), nil
	}
	return a.browser.Write(p)
}

// end returns the start of the shell's output.
func (a *attempt) end() (firstOutput string) {
	a.browser.update(func() { a.ended, firstOutput = true, string(a.firstOutput) })
	return firstOutput
}
