name: restricted
labels: {pod-security.kubernetes.io/enforce: restricted}
given:
- &safe
  apiVersion: v1
  kind: Pod
  metadata: {name: safe}
  spec:
    securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
    containers: [{name: a, image: a, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]
tried:
- {verbatim: true, object: {apiVersion: v1, kind: Pod, metadata: {name: bare}, spec: {containers: [{name: a, image: a}]}}}
- {mutated: securityContext|\.host|ports, object: {<<: *safe, metadata: {name: other}}}
- {verbatim: true, object: *safe, subresource: ephemeralcontainers, patch: {spec: {ephemeralContainers: [{name: debug, image: a}]}}}
- {object: *safe, patch: {metadata: {labels: {a: b}}}}
- verbatim: true
  object: {apiVersion: apps/v1, kind: Deployment, metadata: {name: deployment}, spec: {selector: {matchLabels: {a: a}}, template: {metadata: {labels: {a: a}}, spec: {containers: [{name: a, image: a}]}}}}
---
name: baseline
labels: {pod-security.kubernetes.io/enforce: baseline, pod-security.kubernetes.io/enforce-version: v1.24, pod-security.kubernetes.io/warn: restricted}
given:
- {apiVersion: v1, kind: Pod, metadata: {name: running}, spec: {containers: [{name: a, image: a}]}}
tried:
- {verbatim: true, object: {apiVersion: v1, kind: Pod, metadata: {name: bare}, spec: {containers: [{name: a, image: a}]}}}
- {verbatim: true, object: {apiVersion: v1, kind: Pod, metadata: {name: root}, spec: {containers: [{name: a, image: a, securityContext: {privileged: true}}]}}}
- verbatim: true
  object: &own {apiVersion: v1, kind: Namespace, metadata: {name: NAMESPACE}}
  patch: {metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}}
- {object: *own, patch: {metadata: {labels: {pod-security.kubernetes.io/enforce: other}}}}
- {object: *own, patch: {metadata: {labels: {pod-security.kubernetes.io/warn-version: "1"}}}}
- {object: {apiVersion: v1, kind: Namespace, metadata: {name: odd, labels: {pod-security.kubernetes.io/audit: other}}}}
