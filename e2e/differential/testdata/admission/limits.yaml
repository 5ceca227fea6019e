name: limits
given:
- apiVersion: v1
  kind: LimitRange
  metadata: {name: a}
  spec:
    limits:
    - {type: Container, min: {cpu: 100m}, max: {cpu: "2", memory: 1Gi}, default: {cpu: 500m}, defaultRequest: {cpu: 200m}, maxLimitRequestRatio: {cpu: "4"}}
    - {type: Pod, max: {cpu: "2"}, min: {memory: 1Mi}}
    - {type: PersistentVolumeClaim, min: {storage: 1Gi}, max: {storage: 5Gi}}
tried:
- until: limit-ranger
  mutated: resources
  object: {apiVersion: v1, kind: Pod, metadata: {name: bare}, spec: {initContainers: [{name: i, image: a}], containers: [{name: a, image: a}]}}
- mutated: resources|restartPolicy$
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: sized}
    spec:
      initContainers: [{name: i, image: a, resources: {limits: {cpu: 1500m}}}]
      containers: [{name: a, image: a, resources: {requests: {cpu: 500m, memory: 1Mi}, limits: {cpu: "1", memory: 2Mi}}}, {name: b, image: a}]
- verbatim: true
  object: {apiVersion: v1, kind: Pod, metadata: {name: large}, spec: {containers: [{name: a, image: a, resources: {limits: {memory: 2Gi}}}]}}
- mutated: resources
  object: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: claim}, spec: {storageClassName: a, accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}
---
# The status is what the peer's controller would write, and agrees with the objects that are given.
name: quota
given:
- {apiVersion: v1, kind: Pod, metadata: {name: running}, spec: {containers: [{name: a, image: a, resources: {limits: {cpu: "1", memory: 1Mi}}}]}}
- {apiVersion: v1, kind: Secret, metadata: {name: a}}
- apiVersion: v1
  kind: ResourceQuota
  metadata: {name: all}
  spec:
    hard: &hard {pods: "2", requests.cpu: "2", limits.memory: 1Gi, requests.example.com/x: "1", secrets: "1", services.nodeports: "1", services.loadbalancers: "0",
      requests.storage: 5Gi, slow.storageclass.storage.k8s.io/persistentvolumeclaims: "0", count/deployments.apps: "0", count/harbours.fleet.example.com: "0", count/boats.fleet.example.com: "0"}
  status:
    hard: *hard
    used: {pods: "1", requests.cpu: "1", limits.memory: 1Mi, requests.example.com/x: "0", secrets: "1", services.nodeports: "0", services.loadbalancers: "0",
      requests.storage: "0", slow.storageclass.storage.k8s.io/persistentvolumeclaims: "0", count/deployments.apps: "0", count/harbours.fleet.example.com: "0", count/boats.fleet.example.com: "0"}
tried:
- {until: exceeded quota, verbatim: true, object: {apiVersion: v1, kind: Secret, metadata: {name: second}}}
- {verbatim: true, object: {apiVersion: v1, kind: Pod, metadata: {name: bare}, spec: {containers: [{name: a, image: a}, {name: b, image: a}]}}}
- {verbatim: true, object: {apiVersion: v1, kind: Pod, metadata: {name: large}, spec: {containers: [{name: a, image: a, resources: {limits: {cpu: "2", memory: 2Gi}}}]}}}
- mutated: resources|restartPolicy$
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: sized}
    spec:
      initContainers: [{name: i, image: a, resources: {limits: {cpu: 600m, memory: 1Mi}}}]
      containers: [{name: a, image: a, resources: {requests: {cpu: 500m}, limits: {memory: 2Mi, example.com/x: "1"}}}]
- object: {apiVersion: v1, kind: Pod, metadata: {name: running}}
  subresource: resize
  patch: {spec: {containers: [{name: a, image: a, resources: {requests: {cpu: "3", memory: 1Mi}, limits: {cpu: "3", memory: 1Mi}}}]}}
- {object: {apiVersion: v1, kind: Secret, metadata: {name: a}}, patch: {stringData: {a: b}}}
- mutated: ^.spec.(type|ports(\[.\])?)$
  object: {apiVersion: v1, kind: Service, metadata: {name: service}, spec: {type: NodePort, ports: [{name: a, port: 80}]}}
- {verbatim: true, object: {apiVersion: v1, kind: Service, metadata: {name: two}, spec: {type: NodePort, ports: [{name: a, port: 80}, {name: b, port: 81}]}}}
- mutated: resources
  object: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: claim}, spec: {storageClassName: a, accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}
- {verbatim: true, object: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: slow}, spec: {storageClassName: slow, accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}}
- {verbatim: true, object: {apiVersion: fleet.example.com/v1, kind: Boat, metadata: {name: boat}, spec: {hull: oak}}}
- verbatim: true
  object: {apiVersion: apps/v1, kind: Deployment, metadata: {name: deployment}, spec: {selector: {matchLabels: {a: a}}, template: {metadata: {labels: {a: a}}, spec: {containers: [{name: a, image: a}]}}}}
---
name: scopes
given:
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: effort}, spec: {hard: {pods: "0"}, scopes: [BestEffort, NotTerminating]}, status: &full {hard: {pods: "0"}, used: {pods: "0"}}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: across}, spec: {hard: {pods: "0"}, scopes: [CrossNamespacePodAffinity]}, status: *full}
- apiVersion: v1
  kind: ResourceQuota
  metadata: {name: critical}
  spec: {hard: {pods: "0"}, scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [system-node-critical]}]}}
  status: *full
tried:
- until: exceeded quota
  verbatim: true
  object: {apiVersion: v1, kind: Pod, metadata: {name: critical}, spec: {priorityClassName: system-node-critical, activeDeadlineSeconds: 5, containers: [{name: a, image: a}]}}
- mutated: resources|activeDeadlineSeconds
  object: {apiVersion: v1, kind: Pod, metadata: {name: bare}, spec: {containers: [{name: a, image: a}]}}
- mutated: namespace
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: affine}
    spec: {activeDeadlineSeconds: 5, affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: a}]}}, containers: [{name: a, image: a}]}
