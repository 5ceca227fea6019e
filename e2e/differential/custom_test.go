package differential

import (
	"fmt"
	"time"
)

const definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"

// defineCustomKinds makes both servers serve the kinds in testdata/definitions.yaml. From then on
// these are in discovery, and are compared as any other kind is.
func defineCustomKinds() error {
	all, err := readObjects("testdata/definitions.yaml")
	if err != nil {
		return err
	}
	for _, s := range sides {
		for _, definition := range all {
			name := dig[string](definition, "metadata", "name")
			a, err := s.send(patch(definitions+"/"+name+"?fieldManager=differential", applyPatch, definition))
			if err != nil {
				return err
			}
			if !a.ok() {
				return fmt.Errorf("the %s side refused %s: %s", s, name, a.body["message"])
			}
		}
		for _, definition := range all {
			for _, version := range dig[list](definition, "spec", "versions") {
				root := fmt.Sprintf("/apis/%s/%s", dig[string](definition, "spec", "group"), dig[string](version, "name"))
				if err := awaitPublished(s, root, dig[string](definition, "spec", "names", "plural")); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func awaitPublished(s side, root, plural string) error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		a, err := s.send(get("/openapi/v3" + root))
		if err != nil || dig[object](a.body, "paths", root+"/"+plural) != nil {
			return err
		}
	}
	return fmt.Errorf("the %s side did not publish %s/%s", s, root, plural)
}
