name: validating
labels: {scene: validating}
given:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: limit}, data: {most: "3"}}
- {apiVersion: v1, kind: ReplicationController, metadata: {name: stored}, spec: &two {replicas: 2, template: {metadata: {labels: {a: a}}, spec: {containers: [{name: a, image: a}]}}}}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: replicas}
  spec:
    paramKind: {apiVersion: v1, kind: ConfigMap}
    matchConstraints:
      namespaceSelector: {matchLabels: {scene: validating}}
      resourceRules: [{operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [replicationcontrollers, replicationcontrollers/scale]}]
    matchConditions: [{name: named, expression: "request.name != 'exempt'"}]
    variables: [{name: most, expression: int(params.data.most)}]
    validations:
    - {expression: object.spec.replicas <= variables.most, messageExpression: "'at most ' + params.data.most + ' in ' + namespaceObject.metadata.labels.scene", reason: Forbidden}
    - {expression: "oldObject == null || object.spec.replicas >= oldObject.spec.replicas"}
    - {expression: "object.metadata.name != 'broken' || object.spec.absent", message: never said}
    - {expression: "authorizer.requestResource.check('delete').allowed() && object.metadata.name != 'refused'", message: not that name}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: deny}
  spec: {policyName: replicas, validationActions: [Deny], paramRef: {name: limit, parameterNotFoundAction: Deny}, matchResources: {objectSelector: {matchLabels: {a: a}}}}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: missing}
  spec: {policyName: replicas, validationActions: [Deny], paramRef: {name: absent, parameterNotFoundAction: Deny}, matchResources: {objectSelector: {matchLabels: {b: missing}}}}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: warn}
  spec: {policyName: replicas, validationActions: [Warn, Audit], paramRef: {name: limit, parameterNotFoundAction: Allow}, matchResources: {objectSelector: {matchLabels: {b: warn}}}}
tried:
- {until: at most 3, verbatim: true, object: {apiVersion: v1, kind: ReplicationController, metadata: {name: warned, labels: {b: warn}}, spec: &five {<<: *two, replicas: 5}}}
- {verbatim: true, object: {apiVersion: v1, kind: ReplicationController, metadata: {name: large}, spec: *five}}
- {object: {apiVersion: v1, kind: ReplicationController, metadata: {name: exempt}, spec: *five}}
- {object: {apiVersion: v1, kind: ReplicationController, metadata: {name: small}, spec: *two}}
- {verbatim: true, object: {apiVersion: v1, kind: ReplicationController, metadata: {name: refused}, spec: *two}}
- {object: {apiVersion: v1, kind: ReplicationController, metadata: {name: broken}, spec: *two}}
- {object: {apiVersion: v1, kind: ReplicationController, metadata: {name: unset, labels: {b: missing}}, spec: *two}}
- {verbatim: true, object: &stored {apiVersion: v1, kind: ReplicationController, metadata: {name: stored}}, patch: {spec: {replicas: 1}}}
- {object: *stored, patch: {spec: {replicas: 3}}}
- {object: *stored, subresource: scale, patch: {spec: {replicas: 9}}}
---
name: mutating
labels: {scene: mutating}
given:
- apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingAdmissionPolicy
  metadata: {name: sidecar}
  spec:
    reinvocationPolicy: IfNeeded
    matchConstraints:
      namespaceSelector: {matchLabels: {scene: mutating}}
      resourceRules: [{operations: [CREATE], apiGroups: ["", fleet.example.com], apiVersions: [v1], resources: [pods, boats]}]
    matchConditions: [{name: named, expression: "request.name != 'exempt'"}]
    variables: [{name: image, expression: "'side:' + request.name"}]
    mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          request.kind.kind == 'Pod' ? Object{spec: Object.spec{containers: [Object.spec.containers{name: 'side', image: variables.image}]}}
          : Object{spec: Object.spec{crew: [Object.spec.crew{name: 'pilot'}]}}
    - patchType: JSONPatch
      jsonPatch: {expression: "[JSONPatch{op: 'add', path: '/metadata/labels/' + jsonpatch.escapeKey('example.com/by'), value: request.userInfo.username}]"}
- {apiVersion: admissionregistration.k8s.io/v1, kind: MutatingAdmissionPolicyBinding, metadata: {name: sidecar}, spec: {policyName: sidecar}}
tried:
- {until: "side:a", object: {apiVersion: v1, kind: Pod, metadata: {name: a, labels: {a: a}}, spec: &one {containers: [{name: a, image: a}]}}}
- {object: {apiVersion: v1, kind: Pod, metadata: {name: exempt}, spec: *one}}
- {object: {apiVersion: v1, kind: Pod, metadata: {name: unlabelled}, spec: *one}}
- {until: pilot, object: {apiVersion: fleet.example.com/v1, kind: Boat, metadata: {name: boat, labels: {a: a}}, spec: {hull: oak, crew: [{name: ann}]}}}
