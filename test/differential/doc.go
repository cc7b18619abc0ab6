// Package differential holds pkg/check against real Multus and the real plugins,
// on configs that are generated and then spoilt at random.
package differential
