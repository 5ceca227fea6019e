package tests

import (
	"fmt"
	"testing"
)

func TestAnApplyThroughAGatewayThatIsBehindSetsEveryDocument(t *testing.T) {
	first, _ := start(t)
	second := first.StartGateway()
	first.NATS.Stop()
	for i := range 5 {
		file := fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: same}, data: {a: filed}}\n---\n"+
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: other-%d}}", i)
		second.Post("/apply?force", file).Want(200)
		first.Get(configMaps+"/same").Want(200, `"a":"filed"`)
		first.Do("PATCH", configMaps+"/same", `{"data":{"a":"patched"}}`, mergePatch).Want(200)
	}
}
