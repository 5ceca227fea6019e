---
apiVersion: v1
kind: LimitRange
metadata: {name: "a"}
spec:
  limits:
  - {type: Container, min: {cpu: 100m}, max: {cpu: "2"}, maxLimitRequestRatio: {cpu: "4"}}
  - {type: Pod, max: {memory: 1Gi}}
  - {type: PersistentVolumeClaim, min: {storage: 1Gi}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: "a"}
spec:
  hard: {pods: "5", requests.cpu: "2"}
  scopes: [NotTerminating]
  scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [a]}]}
status: {hard: {pods: "5", limits.cpu: "2"}, used: {pods: "1"}}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: "a"}
value: 10
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: "a"}
handler: runc
overhead: {podFixed: {cpu: 100m}}
scheduling: {nodeSelector: {zone: a}, tolerations: [{key: a, operator: Exists}]}
---
apiVersion: events.k8s.io/v1
kind: Event
metadata: {name: "a"}
eventTime: "2020-01-02T03:04:05.000006Z"
series: {count: 2, lastObservedTime: "2020-01-02T03:04:06.000006Z"}
reportingController: example.com/controller
reportingInstance: a
action: Start
reason: Started
type: Normal
note: It started.
regarding: {kind: Pod, namespace: default, name: a}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: "a"}
spec:
  priorityLevelConfiguration: {name: absent}
  distinguisherMethod: {type: ByUser}
  rules:
  - subjects: [{kind: User, user: {name: a}}, {kind: Group, group: {name: a}}, {kind: ServiceAccount, serviceAccount: {name: a, namespace: a}}]
    resourceRules: [{verbs: [get], apiGroups: [apps], resources: [deployments], namespaces: [a]}]
    nonResourceRules: [{verbs: ["*"], nonResourceURLs: [/healthz/*]}]
status: {conditions: [{type: Dangling, status: "False"}]}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: "a"}
spec: {type: Limited, limited: {borrowingLimitPercent: 10, limitResponse: {type: Queue, queuing: {}}}}
status: {conditions: [{type: Shared, status: "False"}]}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: "boats.example.com"}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: boats, kind: Boat}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: "v1.sea.example.com"}
spec: {group: sea.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 10, service: {namespace: default, name: sea}}
