// Package suggest finds the word that a user probably meant.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Closest returns the candidate that word is a likely typo of, or "".
// Case, hyphens and underscores count for nothing.
func Closest(word string, candidates []string) string {
	word = Fold(word)
	best, bestDistance := "", min(1+len(word)/4, 3)+1
	for _, candidate := range candidates {
		folded := Fold(candidate)
		if max(len(word)-len(folded), len(folded)-len(word)) >= bestDistance {
			continue
		}
		distance := levenshtein.ComputeDistance(word, folded)
		if distance < bestDistance && distance < len(word) {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

// Cure is `did you mean "x"?` where a candidate is close, and otherwise lists them all.
func Cure(word string, candidates []string) string {
	if closest := Closest(word, candidates); closest != "" {
		return DidYouMean(closest)
	}
	return "use one of " + strings.Join(candidates, ", ")
}

// DidYouMean is the cure that proposes one word.
func DidYouMean(word string) string { return fmt.Sprintf("did you mean %q?", word) }

// Fold is the same for spellings that differ only in case, hyphens and underscores.
func Fold(word string) string {
	return strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(word, "_", ""), "-", ""))
}
