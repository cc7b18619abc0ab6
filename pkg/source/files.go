package source

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileSize is the largest file that is read, in bytes.
const MaxFileSize = 16 << 20

var (
	ruleUnreadable = Rule{"file-unreadable", "A file is missing or cannot be read."}
	ruleEncoding   = Rule{"file-encoding", "A file is neither UTF-8 nor UTF-16."}
	ruleTooLarge   = Rule{"file-too-large", "A file is larger than 16 MiB."}
)

// Rules lists the rules that reading a file can report.
func Rules() []Rule {
	return []Rule{ruleUnreadable, ruleEncoding, ruleTooLarge}
}

// Files reads users' files as UTF-8 with LF line ends, however they were saved,
// and keeps the text so that a finding can show its line. The zero value is ready.
type Files struct {
	text  map[string][]byte
	lines map[string][]string
	// Of the released files, only the one that was last asked for is kept.
	released map[string]bool
	last     string
}

// maxReleased is the size above which reading a file again for each place in it would cost too much.
const maxReleased = 32 << 10

// Release frees the text of a small plain file, which is read again if its lines are wanted.
func (f *Files) Release(path string) {
	if text, known := f.text[path]; known && len(text) <= maxReleased {
		delete(f.text, path)
		delete(f.lines, path)
		f.released[path] = true
	}
}

// Read returns the text of the file at path, or the reason why there is none.
func (f *Files) Read(path string) ([]byte, Findings) {
	if text, known := f.text[path]; known {
		return text, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, Unreadable(path, err)
	}
	defer file.Close()
	return f.ReadStream(path, file)
}

// ReadStream is Read for text that comes from r and is reported as name.
func (f *Files) ReadStream(name string, r io.Reader) ([]byte, Findings) {
	var buffer bytes.Buffer
	if file, isFile := r.(fs.File); isFile {
		if info, err := file.Stat(); err == nil {
			buffer.Grow(int(min(info.Size(), MaxFileSize)) + 1 + bytes.MinRead)
		}
	}
	if _, err := buffer.ReadFrom(io.LimitReader(r, MaxFileSize+1)); err != nil {
		return nil, Unreadable(name, err)
	}
	raw := buffer.Bytes()
	if len(raw) > MaxFileSize {
		return nil, Findings{ruleTooLarge.Errorf(Position{File: name}, "the file is larger than %d MiB; split it",
			MaxFileSize>>20)}
	}
	text, findings := decode(name, raw)
	if len(findings) > 0 {
		return nil, findings
	}
	if f.text == nil {
		f.text, f.lines, f.released = map[string][]byte{}, map[string][]string{}, map[string]bool{}
	}
	f.text[name] = text
	return text, nil
}

// Lines returns the lines of a file that was read, and none for any other.
func (f *Files) Lines(name string) []string {
	if f.released[name] && name != f.last {
		f.Release(f.last)
		f.last = name
	}
	if f.released[name] {
		_, _ = f.Read(name) // If it has gone, it has no lines.
	}
	text, known := f.text[name]
	if known && f.lines[name] == nil {
		f.lines[name] = strings.Split(string(text), "\n")
	}
	return f.lines[name]
}

// Unreadable reports that the file or directory name could not be read.
func Unreadable(name string, err error) Findings {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return Findings{ruleUnreadable.Errorf(Position{File: name}, "cannot read the file: %v", err)}
}

func decode(name string, raw []byte) ([]byte, Findings) {
	// With an error, text is what precedes the first invalid byte.
	decoder := transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator)
	text, _, err := transform.Append(decoder, make([]byte, 0, len(raw)), raw)
	// NUL is valid UTF-8, but no text holds one.
	text, _, hasNUL := bytes.Cut(normalizeLines(text), []byte{0})
	if err != nil || hasNUL {
		lastLine := text[bytes.LastIndexByte(text, '\n')+1:]
		pos := Position{name, 1 + bytes.Count(text, []byte("\n")), 1 + utf8.RuneCount(lastLine)}
		return nil, Findings{ruleEncoding.Errorf(pos, "this is not UTF-8 text; save the file as UTF-8")}
	}
	return text, nil
}

// normalizeLines ends each line with LF, and drops the byte order marks of files that were concatenated.
func normalizeLines(text []byte) []byte {
	for _, lineEnd := range []string{"\r\n", "\r", "\n\ufeff"} {
		if bytes.Contains(text, []byte(lineEnd)) {
			text = bytes.ReplaceAll(text, []byte(lineEnd), []byte("\n"))
		}
	}
	return text
}
