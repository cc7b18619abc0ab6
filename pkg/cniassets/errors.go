package cniassets

import (
	"errors"
	"fmt"
	"strings"

	"github.com/netlayer/netlayer/pkg/source"
)

var (
	ruleInvalid = source.Rule{
		Name: "asset-invalid",
		Doc:  "An `[assets.NAME]` table has an invalid name, no source or two, or a key that does not fit its source.",
	}
	ruleUnavailable = source.Rule{
		Name: "asset-unavailable",
		Doc:  "A build cannot read, download or compile an asset, or find the binary in it.",
	}
	ruleDigest = source.Rule{
		Name: "asset-digest",
		Doc:  "A build finds another asset than the spec or the lock pins.",
	}
	ruleExecutable = source.Rule{
		Name: "asset-executable",
		Doc:  "A build finds that a binary is not a whole, static Linux executable for the architecture.",
	}
	ruleLockSource = source.Rule{
		Name: "lock-source",
		Doc:  "The lock names another module, or contradicts a digest that netlayer or the spec gives.",
	}
	ruleLockStale = source.Rule{
		Name: "lock-stale",
		Doc:  "The lock does not pin all that the spec needs, or pins what it no longer uses.",
	}
)

// Rules lists the rules that this package reports.
func Rules() []source.Rule {
	return []source.Rule{ruleInvalid, ruleUnavailable, ruleDigest, ruleExecutable, ruleLockSource, ruleLockStale}
}

// SpecError is an error in what the spec's [assets] tables name.
type SpecError struct{ Findings source.Findings }

func (e *SpecError) Error() string {
	var lines []string
	for _, finding := range e.Findings {
		lines = append(lines, finding.String())
	}
	return strings.Join(lines, "\n")
}

// machineError is an error in Go or the bundle, whichever asset hit it.
type machineError struct{ error }

func (e machineError) Unwrap() error { return e.error }

// cacheError is a failure of the cache's disk, and so no error in the spec.
type cacheError struct{ err error }

func (e *cacheError) Error() string {
	return fmt.Sprintf(
		"write to the asset cache: %v; make room there, or set NETLAYER_CACHE to a directory that can be written",
		e.err)
}

func (e *cacheError) Unwrap() error { return e.err }

func isCacheError(err error) bool {
	_, is := errors.AsType[*cacheError](err)
	return is
}

// summarize gives the first failure of the machine, or else every error in the spec.
func summarize(recipes []recipe, errs []error) error {
	var findings source.Findings
	for i, err := range errs {
		r := &recipes[i]
		specErr, isSpecError := errors.AsType[*SpecError](err)
		_, isMachineError := errors.AsType[machineError](err)
		switch {
		case err == nil:
		case isSpecError:
			findings = append(findings, specErr.Findings...)
		case isCacheError(err) || isMachineError:
			return err
		case r.source == defaultSource:
			return fmt.Errorf("obtain %s %s: %w", r.name, r.version, err)
		default:
			findings = append(findings,
				ruleUnavailable.Errorf(r.at(r.sourceKey()), "cannot obtain %s: %v", r.name, err))
		}
	}
	if len(findings) > 0 {
		return &SpecError{findings}
	}
	return nil
}

// errorAt is a finding at a key of the asset's table, or a plain error for a default.
func (r *recipe) errorAt(rule source.Rule, key, format string, args ...any) error {
	if r.source == defaultSource {
		return fmt.Errorf(format, args...)
	}
	if r.tree.Get("assets", r.name, key) == nil {
		key = r.sourceKey()
	}
	return &SpecError{source.Findings{rule.Errorf(r.at(key), format, args...)}}
}
