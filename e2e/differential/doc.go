// Package differential sends the same requests to Wherry and to kube-apiserver, and compares the
// answers. A difference passes only if docs/compatibility.md lists it. `make differential` starts
// both servers and runs it.
package differential
