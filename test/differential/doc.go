// Package differential compares pkg/check with real Multus and the real plugins,
// on configs that are generated and then mutated at random.
package differential
