package cri

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// systemd cannot be asked for an ExecStart that a drop-in has replaced, so this
// file reads it as systemd.syntax(7) and systemd.service(5) say.

const (
	whitespace = " \t\n\r"
	// specifierPrefix starts the variables in which our drop-in has systemd resolve each specifier.
	specifierPrefix = "NETLAYER_"
	// systemctlTimeout leaves most of the runtime's 90 s for its start.
	systemctlTimeout = 30 * time.Second
)

// unitFiles returns the text of a unit's file and of its drop-ins, in systemd's order.
func unitFiles(ctx context.Context, unit string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, systemctlTimeout)
	defer cancel()
	answer, err := output(ctx, "systemctl", "show", "--property=FragmentPath,DropInPaths", unit)
	if err != nil {
		return nil, err
	}
	properties := map[string]string{}
	for line := range strings.SplitSeq(string(answer), "\n") {
		name, value, _ := strings.Cut(line, "=")
		properties[name] = value
	}
	if properties["FragmentPath"] == "" {
		return nil, fmt.Errorf("systemd names no file for %s", unit)
	}
	dropIns, _ := splitWords(properties["DropInPaths"], nextByte)
	var files []string
	for _, path := range append([]string{properties["FragmentPath"]}, dropIns...) {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		files = append(files, string(text))
	}
	return files, nil
}

// execStarts returns the values that one file of a service gives to ExecStart.
func execStarts(file string) (values []string) {
	var section, line string
	// The added line ends one that the file leaves open.
	for part := range strings.SplitSeq(strings.TrimPrefix(file, "\ufeff")+"\n", "\n") {
		part = strings.TrimSuffix(part, "\r")
		if text := strings.TrimLeft(part, whitespace); strings.HasPrefix(text, "#") || strings.HasPrefix(text, ";") {
			continue
		}
		line += part
		if backslashes := len(line) - len(strings.TrimRight(line, `\`)); backslashes%2 == 1 {
			line = line[:len(line)-1] + " "
			continue
		}
		key, value, _ := strings.Cut(line, "=")
		if key = strings.Trim(key, whitespace); strings.HasPrefix(key, "[") {
			section = key
		} else if section == "[Service]" && key == "ExecStart" {
			values = append(values, strings.Trim(value, whitespace))
		}
		line = ""
	}
	return values
}

// commandWords returns the program and the arguments that systemd makes of an ExecStart.
func commandWords(line string, lookupEnv func(string) (string, bool)) ([]string, error) {
	words, closed := splitWords(line, cEscape)
	if !closed {
		return nil, errors.New("a quote is not closed")
	}
	if len(words) == 0 {
		return nil, nil
	}
	program := strings.TrimLeft(words[0], "-@:+!|")
	prefixes := strings.TrimSuffix(words[0], program)
	if strings.Contains(prefixes, "@") && len(words) > 1 {
		words = words[1:] // The second word is only the process's name.
	}
	words[0] = program

	var command []string
	for _, word := range words {
		if word == `\;` {
			word = ";"
		}
		word, err := resolveSpecifiers(word, lookupEnv)
		if err != nil {
			return nil, err
		}
		if strings.Contains(prefixes, ":") {
			command = append(command, word)
		} else {
			command = append(command, expandVariables(word, lookupEnv)...)
		}
	}
	return command, nil
}

func resolveSpecifiers(word string, lookupEnv func(string) (string, bool)) (resolved string, err error) {
	resolved = regexp.MustCompile(`%[%0-9A-Za-z]`).ReplaceAllStringFunc(word, func(found string) string {
		switch found {
		case "%%":
			return "%"
		case "%D":
			return "/usr/share" // RHEL 9's systemd would complain of it in the drop-in.
		}
		value, known := lookupEnv(specifierPrefix + found[1:])
		if !known {
			err = fmt.Errorf("systemd gives no value for %s", found)
		}
		return value
	})
	return resolved, err
}

// expandVariables makes any number of words of a lone $NAME, and keeps ${NAME} within its word.
func expandVariables(word string, lookupEnv func(string) (string, bool)) []string {
	if name, ok := strings.CutPrefix(word, "$"); ok && !strings.HasPrefix(name, "{") && !strings.HasPrefix(name, "$") {
		value, _ := lookupEnv(name)
		words, _ := splitWords(value, nextByte)
		return words
	}
	return []string{regexp.MustCompile(`\$\$|\$\{[^}:]*\}`).ReplaceAllStringFunc(word, func(found string) string {
		if found == "$$" {
			return "$"
		}
		value, _ := lookupEnv(found[2 : len(found)-1])
		return value
	})}
}

// splitWords splits at whitespace outside quotes. unescape gets the text from a backslash on.
func splitWords(text string, unescape func(string) (value, rest string)) (words []string, closed bool) {
	var open string
	for text = strings.TrimLeft(text, whitespace); text != ""; text = strings.TrimLeft(text, whitespace) {
		var word strings.Builder
		for text != "" && (open != "" || !strings.Contains(whitespace, text[:1])) {
			piece, rest := text[:1], text[1:]
			switch {
			case piece == `\`:
				piece, rest = unescape(text)
			case piece == open:
				piece, open = "", ""
			case open == "" && (piece == `"` || piece == "'"):
				piece, open = "", piece
			}
			word.WriteString(piece)
			text = rest
		}
		words = append(words, word.String())
	}
	return words, open == ""
}

// nextByte is a backslash in a variable's value: it only shields what follows.
func nextByte(text string) (value, rest string) {
	end := min(2, len(text))
	return text[1:end], text[end:]
}

// cEscape is a backslash in a unit file. An unknown escape stays as it is.
func cEscape(text string) (value, rest string) {
	switch value, rest = nextByte(text); value {
	case "s":
		return " ", rest
	case `"`, "'":
		return value, rest
	}
	char, isRune, tail, err := strconv.UnquoteChar(text, 0)
	switch {
	case err != nil || char == 0:
		return `\` + value, rest
	case isRune:
		return string(char), tail
	default:
		return string([]byte{byte(char)}), tail
	}
}

// joinWords makes the value that systemd splits into these words where it stands as $NAME.
func joinWords(words []string) string {
	var quoted []string
	for _, word := range words {
		quoted = append(quoted, quote(word))
	}
	return strings.Join(quoted, " ")
}

func quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
}
