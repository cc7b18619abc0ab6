// Package upstream recognises the messages of other programs, where their text is all that there is to go by.
// Each upstream has one file.
//
// To add a message, declare it with the source file that has it, and export a predicate. The tests look for every
// declared message in the pinned source, and refuse any text that is not declared.
package upstream

import "strings"

// project is a body of source code. The tests know which version of each is pinned.
type project int

const (
	multus project = iota
	plugins
	whereabouts
	// netlink counts at the version that the plugins link.
	netlink
	// libcni counts at the version that Multus links, and at the one that the plugins link.
	libcni
	// apimachinery counts at the version that Multus links.
	apimachinery
	// kubernetes is the API server and the kubelet, of the same release as Multus's client-go.
	kubernetes
	// rateLimiter is golang.org/x/time, which Multus links for client-go.
	rateLimiter
	standardLibrary
)

// message is a part of a string literal in one of a project's files.
type message struct {
	project    project
	file, text string
	// before is what precedes the text in that literal, for a text that would say too little by itself.
	before string
}

// declared lists every message, for the tests.
var declared []message

func (p project) declare(file, text string) message { return add(message{p, file, text, ""}) }

// then declares the text that follows m and one formatting verb in the same literal.
func (m message) then(verb, text string) message {
	return add(message{m.project, m.file, text, m.before + m.text + verb})
}

func add(m message) message {
	declared = append(declared, m)
	return m
}

func (m message) in(text string) bool { return strings.Contains(text, m.text) }

func (m message) ends(text string) bool { return strings.HasSuffix(text, m.text) }

func (m message) cut(text string) (before, after string, found bool) {
	return strings.Cut(text, m.text)
}

func (m message) trim(text string) string { return strings.TrimPrefix(text, m.text) }
