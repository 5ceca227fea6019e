name: accounts
given:
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: puller}, imagePullSecrets: [{name: a}]}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: tokenless}, automountServiceAccountToken: false}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: strict, annotations: {kubernetes.io/enforce-mountable-secrets: "true"}}, secrets: [{name: a}]}
tried:
- mutated: (?i)account|imagePullSecrets|volume(s|Mounts)(\[.\])?(\.name|\.mountPath)?$
  object: {apiVersion: v1, kind: Pod, metadata: {name: puller}, spec: {serviceAccountName: puller, containers: [{name: a, image: a}]}}
- mutated: automount
  object: {apiVersion: v1, kind: Pod, metadata: {name: tokenless}, spec: {serviceAccountName: tokenless, containers: [{name: a, image: a}]}}
- verbatim: true
  object: {apiVersion: v1, kind: Pod, metadata: {name: absent}, spec: {serviceAccountName: absent, containers: [{name: a, image: a}]}}
- mutated: secretName|secretKeyRef.name|secretRef.name|imagePullSecrets
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: strict}
    spec:
      serviceAccountName: strict
      volumes: [{name: a, secret: {secretName: a}}]
      containers: [{name: a, image: a, env: [{name: A, valueFrom: {secretKeyRef: {name: a, key: a}}}], envFrom: [{secretRef: {name: a}}]}]
- object:
    apiVersion: v1
    kind: Pod
    metadata: {name: mounted}
    spec: {volumes: [{name: a, emptyDir: {}}], containers: [{name: a, image: a, volumeMounts: [{name: a, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}]}]}
- mutated: account|Account|imagePullSecrets|nodeName
  object: {apiVersion: v1, kind: Pod, metadata: {name: mirror, annotations: {kubernetes.io/config.mirror: a}}, spec: {nodeName: a, containers: [{name: a, image: a}]}}
---
name: priority
given:
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 100, preemptionPolicy: Never}
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: usual}, value: 1, globalDefault: true}
tried:
- until: '"priority":1\b'
  mutated: priority|preemption
  object: {apiVersion: v1, kind: Pod, metadata: {name: plain}, spec: {containers: [{name: a, image: a}]}}
- mutated: priority|preemption
  object: {apiVersion: v1, kind: Pod, metadata: {name: high}, spec: {priorityClassName: high, containers: [{name: a, image: a}]}}
- object: {apiVersion: v1, kind: Pod, metadata: {name: critical}, spec: {priorityClassName: system-node-critical, containers: [{name: a, image: a}]}}
- verbatim: true
  object: {apiVersion: v1, kind: Pod, metadata: {name: absent}, spec: {priorityClassName: absent, containers: [{name: a, image: a}]}}
- object: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: second}, value: 2, globalDefault: true}
- object: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}}
  patch: {globalDefault: true}
---
name: runtime
given:
- apiVersion: node.k8s.io/v1
  kind: RuntimeClass
  metadata: {name: walled}
  handler: walled
  overhead: {podFixed: {cpu: "1"}}
  scheduling: {nodeSelector: {zone: a}, tolerations: [{key: a, operator: Exists}, {key: b, value: b, effect: NoSchedule}]}
tried:
- until: ^201
  mutated: overhead|nodeSelector|tolerations|runtimeClassName
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: walled}
    spec: {runtimeClassName: walled, nodeSelector: {zone: a}, tolerations: [{key: a, value: a}], containers: [{name: a, image: a}]}
