package fsutil

var NewNamedScratch = newNamedScratch
