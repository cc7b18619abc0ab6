// Package assets tests lock, bundle and the asset cache through the netlayer command.
package assets
