// Package workspace writes the files that a user keeps for later builds: a starter spec, the lock and a bundle.
package workspace
