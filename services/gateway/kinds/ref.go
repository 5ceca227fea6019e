package kinds

import "strings"

// Ref names an object as kubectl prints it: "deployment.apps/hello".
func (k *Kind) Ref(name string) string { return strings.ToLower(k.GroupKind().String()) + "/" + name }
