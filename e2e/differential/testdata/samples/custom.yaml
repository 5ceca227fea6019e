apiVersion: fleet.example.com/v1
kind: Boat
metadata: {name: a}
spec:
  hull: oak
  draught: 1.5
  launched: "2020-01-02T03:04:05Z"
  berth: 4
  flags: [a, b]
  route: [a, b]
  stores: {rope: 2}
  notes: {any: {thing: [1]}}
  cargo: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
  crew: [{name: ann}, {name: bo, rank: mate}]
status: {oars: 1, selector: app=a, phase: Moored}
---
apiVersion: fleet.example.com/v1
kind: Harbour
metadata: {name: open}
spec: {depth: 4, berths: [a]}
status: {open: true}
---
apiVersion: fleet.example.com/v2beta1
kind: Harbour
metadata: {name: typed}
spec: {berths: [a]}
status: {open: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: rafts.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: rafts, kind: Raft, shortNames: [rf], categories: [floating]}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}, scale: {specReplicasPath: .spec.logs, statusReplicasPath: .status.logs}}
    selectableFields: [{jsonPath: .spec.logs}]
    additionalPrinterColumns: [{name: Logs, type: integer, jsonPath: .spec.logs}]
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            x-kubernetes-validations: [{rule: self.logs > 0, message: too few}]
            properties: {logs: {type: integer, default: 2}}
