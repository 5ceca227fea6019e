package main

import (
	"net/http"
	"strings"
	"testing"

	"wherry.dev/wherry/services/gateway/testbed"
)

func TestAClaimIsBoundAndItsVolumeReleased(t *testing.T) {
	const claim, volume = "/api/v1/namespaces/default/persistentvolumeclaims/data", "/api/v1/persistentvolumes/disk"
	g := testbed.Start(t)
	startReplica(t, g, "only")
	g.Post("/apply?wait=60s", `
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: manual, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: unused}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {storageClassName: manual, accessModes: [ReadWriteOnce], capacity: {storage: 2Gi}, hostPath: {path: /data}}}`).Want(200)
	eventually(t, "the claim is bound", func() bool { return strings.Contains(g.Get(claim).Body, `"phase":"Bound"`) })
	g.Get(claim).Want(200, `"volumeName":"disk"`, `"capacity":{"storage":"2Gi"}`, "bind-completed")
	g.Get(volume).Want(200, `"phase":"Bound"`, "bound-by-controller")

	g.Do(http.MethodDelete, claim, "").Want(200)
	eventually(t, "the volume is released", func() bool { return strings.Contains(g.Get(volume).Body, `"phase":"Released"`) })
	g.Do(http.MethodDelete, volume, "").Want(200)
	awaitGone(t, g, volume)
}
