package main

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"strings"
)

// The compiler lays an embed.FS out as a slice header with its elements right behind it. Each is a
// name and a content, both strings, and a hash. A stripped binary has no symbol for any of this.
const (
	wordSize   = 8
	headerSize = 3 * wordSize
	entrySize  = 4*wordSize + 16
)

// readUI returns the embedded files under prefix, which must make up a built web UI.
func readUI(path, prefix string) (map[string][]byte, error) {
	const fix = "Argo CD's UI cannot be built here, so it is taken from the official image: check ARGOCD_IMAGE"
	program, err := loadProgram(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s as a 64-bit Linux program: %w. %s", path, err, fix)
	}
	for _, s := range program.segments {
		for offset := 0; offset+headerSize <= len(s.data); offset += wordSize {
			address := s.address + uint64(offset)
			if program.order.Uint64(s.data[offset:]) != address+headerSize {
				continue
			}
			if files := program.embeddedFiles(address); isUI(files, prefix) {
				return files, nil
			}
		}
	}
	return nil, fmt.Errorf("%s embeds no web UI (%sindex.html and its scripts). %s", path, prefix, fix)
}

func isUI(files map[string][]byte, prefix string) bool {
	hasScript := false
	for name, content := range files {
		if !strings.HasPrefix(name, prefix) {
			return false
		}
		hasScript = hasScript || strings.HasSuffix(name, ".js") && len(content) > 0
	}
	return hasScript && len(files[prefix+"index.html"]) > 0
}

type segment struct {
	address uint64
	data    []byte
}

// program is the memory of an executable as the loader would map it.
type program struct {
	order    binary.ByteOrder
	segments []segment
}

func loadProgram(path string) (program, error) {
	file, err := elf.Open(path)
	if err != nil {
		return program{}, err
	}
	defer func() { _ = file.Close() }()
	if file.Class != elf.ELFCLASS64 {
		return program{}, fmt.Errorf("it is %s", file.Class)
	}
	p := program{order: file.ByteOrder}
	for _, header := range file.Progs {
		if header.Type != elf.PT_LOAD {
			continue
		}
		data, err := io.ReadAll(header.Open())
		if err != nil {
			return p, err
		}
		if uint64(len(data)) != header.Filesz {
			return p, io.ErrUnexpectedEOF
		}
		p.segments = append(p.segments, segment{header.Vaddr, data})
	}
	return p, nil
}

func (p program) read(address, length uint64) ([]byte, bool) {
	for _, s := range p.segments {
		size := uint64(len(s.data))
		if offset := address - s.address; address >= s.address && offset <= size && length <= size-offset {
			return s.data[offset : offset+length], true
		}
	}
	return nil, length == 0
}

// text follows a string's header.
func (p program) text(header []byte) ([]byte, bool) {
	return p.read(p.order.Uint64(header), p.order.Uint64(header[wordSize:]))
}

// embeddedFiles returns nil unless every entry of a table at the address is sound, so that a UI is
// taken whole or not at all.
func (p program) embeddedFiles(address uint64) map[string][]byte {
	header, _ := p.read(address, headerSize)
	count := p.order.Uint64(header[wordSize:])
	if count != p.order.Uint64(header[2*wordSize:]) {
		return nil
	}
	files := map[string][]byte{}
	for i := range count {
		entry, ok := p.read(address+headerSize+i*entrySize, entrySize)
		if !ok {
			return nil
		}
		text, _ := p.text(entry)
		name, isDir := strings.CutSuffix(string(text), "/")
		content, ok := p.text(entry[2*wordSize:])
		if !ok || !fs.ValidPath(name) {
			return nil
		}
		if !isDir {
			files[name] = content
		}
	}
	return files
}
