// Package compat holds today's code to what earlier releases exported and wrote,
// and netlayer-node to its list of modules and its size. See README.md.
package compat
