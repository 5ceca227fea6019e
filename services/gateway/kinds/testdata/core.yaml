---
apiVersion: v1
kind: ConfigMap
metadata: {name: "a"}
data: {a: b}
binaryData: {b: Yg==}
---
apiVersion: v1
kind: Secret
metadata: {name: "a"}
stringData: {a: b}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: "a"}
imagePullSecrets: [{name: a}]
---
apiVersion: v1
kind: Namespace
metadata: {name: "a"}
status: {phase: Active}
---
apiVersion: v1
kind: Node
metadata: {name: "a"}
spec: {podCIDR: 10.244.0.0/24, taints: [{key: a, value: b, effect: NoSchedule}]}
status: {capacity: {cpu: "2"}, addresses: [{type: InternalIP, address: 192.0.2.2}]}
---
apiVersion: v1
kind: Service
metadata: {name: "a"}
spec: {clusterIP: None, selector: {app: a}, ports: [{name: http, port: 80}]}
---
apiVersion: v1
kind: Endpoints
metadata: {name: "a"}
subsets: [{addresses: [{ip: 10.244.0.2, hostname: a, nodeName: a}], ports: [{name: http, port: 80}]}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: "a"}
addressType: IPv4
endpoints: [{addresses: [10.244.0.2], hostname: a, nodeName: a, hints: {forZones: [{name: a}]}}]
ports: [{name: http, port: 80}]
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: "a"}
spec: {holderIdentity: a, leaseDurationSeconds: 10}
---
apiVersion: v1
kind: Event
metadata: {name: "core"}
involvedObject: {kind: Pod, namespace: default, name: a}
reason: Started
