// Package architecture holds the code to docs/architecture.md: imports run one way, and each fact has one home.
package architecture
