---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "a"}
rules: [{verbs: [get], apiGroups: [""], resources: [pods], resourceNames: [a]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "a"}
rules: [{verbs: [get], nonResourceURLs: [/healthz]}]
aggregationRule: {clusterRoleSelectors: [{matchLabels: {app: a}}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "a"}
roleRef: {kind: ClusterRole, name: a}
subjects: [{kind: User, name: a}, {kind: ServiceAccount, name: a, namespace: a}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "a"}
roleRef: {kind: ClusterRole, name: a}
subjects: [{kind: User, name: a}, {kind: ServiceAccount, name: a, namespace: a}]
---
apiVersion: certificates.k8s.io/v1
kind: CertificateSigningRequest
metadata: {name: "a"}
spec:
  signerName: example.com/signer
  usages: [client auth]
  expirationSeconds: 600
  request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlISU1IRUNBUUF3RHpFTk1Bc0dBMVVFQXd3RWRHVnpkREJaTUJNR0J5cUdTTTQ5QWdFR0NDcUdTTTQ5QXdFSApBMElBQkU1SWN4akhOOWxmVU5iTmdHeXBDMWt5SDh3Q28razFGbzNERm41dllzaXhndnhwY2Ftc3ZEdjBUSGZaCkhvOS9aNjZ4NzRHeERFa0ZGMWtFSUZXVlhhK2dBREFLQmdncWhrak9QUVFEQWdOSEFEQkVBaUErbFREWGdML2cKcS9ueGQrT2lSSWpIMW5IUUhRM2Jkcnc0dHl2cWlJZGhnZ0lnZU9Lbk5yTUxGMnpJdERmZVJxajVZcWdxcnJsaAprMGtkWjlMMm80c3dKeEE9Ci0tLS0tRU5EIENFUlRJRklDQVRFIFJFUVVFU1QtLS0tLQo=
status: {conditions: [{type: Failed, status: "True", reason: Broken}]}
---
apiVersion: certificates.k8s.io/v1
kind: ClusterTrustBundle
metadata: {name: "example.com:signer:a"}
spec:
  signerName: example.com/signer
  trustBundle: |
    -----BEGIN CERTIFICATE-----
    MIIBhTCCASqgAwIBAgIUEApJ3pYpvWhU5ZDn5Ptbyz8JILwwCgYIKoZIzj0EAwIw
    DzENMAsGA1UEAwwEdGVzdDAeFw0yNjEyMjUxMjE1NTRaFw0zNjEyMjIxMjE1NTRa
    MA8xDTALBgNVBAMMBHRlc3QwWTATBgcqhkjOPQIBBggqhkjOPQMBBwNCAAROSHMY
    xzfZX1DWzYBsqQtZMh/MAqPpNRaNwxZ+b2LIsYL8aXGprLw79Ex32R6Pf2euse+B
    sQxJBRdZBCBVlV2vo2QwYjAdBgNVHQ4EFgQUR1sqaUcxlbHLOaTvMlhMCkNcMPkw
    HwYDVR0jBBgwFoAUR1sqaUcxlbHLOaTvMlhMCkNcMPkwDwYDVR0TAQH/BAUwAwEB
    /zAPBgNVHREECDAGhwR/AAABMAoGCCqGSM49BAMCA0kAMEYCIQDqDYGE42BMd5ns
    JyeJajY6Yfy26nhhyG7TY9iqA9rYzgIhAMkkg64cf2SargyVzjePA6rq1S8AXKAA
    YEobT6V8Bvhw
    -----END CERTIFICATE-----
---
apiVersion: certificates.k8s.io/v1
kind: PodCertificateRequest
metadata: {name: "a"}
spec:
  signerName: example.com/signer
  podName: a
  podUID: u1
  serviceAccountName: a
  serviceAccountUID: u2
  nodeName: a
  nodeUID: u3
  unverifiedUserAnnotations: {example.com/a: b}
  stubPKCS10Request: MIHKMHECAQAwDzENMAsGA1UEAwwEdGVzdDBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABE5IcxjHN9lfUNbNgGypC1kyH8wCo+k1Fo3DFn5vYsixgvxpcamsvDv0THfZHo9/Z66x74GxDEkFF1kEIFWVXa+gADAKBggqhkjOPQQDAgNJADBGAiEAzUQwbtV18briNedfYkZisl5efmsb6wcZVj809FOOpfsCIQCfDwwK2wG9IJ8x7zanki4VIZLryWW+qxz1Qbn+XM+TAg==
status: {conditions: [{type: Denied, status: "True", reason: Unknown, message: ok, lastTransitionTime: "2020-01-02T03:04:05Z"}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: "a"}
webhooks:
- name: a.example.com
  clientConfig: {service: {namespace: a, name: a, path: /check}}
  rules: [{operations: [CREATE], apiGroups: [unserved.example.com], apiVersions: [v1], resources: [things]}]
  sideEffects: None
  admissionReviewVersions: [v1]
  matchConditions: [{name: named, expression: "request.name != ''"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: "a"}
webhooks:
- {name: a.example.com, clientConfig: {url: "https://a.invalid/change"}, sideEffects: None, admissionReviewVersions: [v1], objectSelector: {matchLabels: {app: a}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: "a"}
spec:
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConstraints: {resourceRules: [{resourceNames: [a], operations: [CREATE], apiGroups: [unserved.example.com], apiVersions: [v1], resources: [things]}]}
  matchConditions: [{name: set, expression: "params != null"}]
  variables: [{name: count, expression: object.spec.replicas}]
  validations: [{expression: "variables.count < 5", message: too many, messageExpression: "'too many'", reason: Invalid}]
  auditAnnotations: [{key: count, valueExpression: "'many'"}]
status: {conditions: [{type: Ready, status: "True", reason: Done, message: ok, lastTransitionTime: "2020-01-02T03:04:05Z", observedGeneration: 1}], typeChecking: {expressionWarnings: [{fieldRef: "spec.validations[0].expression", warning: odd}]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: "a"}
spec:
  policyName: a
  validationActions: [Deny]
  paramRef: {name: a, namespace: a, parameterNotFoundAction: Deny}
  matchResources: {excludeResourceRules: [{operations: [CREATE], apiGroups: [unserved.example.com], apiVersions: [v1], resources: [things]}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata: {name: "a"}
spec:
  reinvocationPolicy: Never
  matchConstraints: {resourceRules: [{operations: [CREATE], apiGroups: [unserved.example.com], apiVersions: [v1], resources: [things]}]}
  variables: [{name: count, expression: "2"}]
  mutations:
  - {patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{spec: Object.spec{replicas: variables.count}}"}}
  - {patchType: JSONPatch, jsonPatch: {expression: "[JSONPatch{op: 'remove', path: '/spec/paused'}]"}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata: {name: "a"}
spec: {policyName: a, paramRef: {selector: {matchLabels: {app: a}}, parameterNotFoundAction: Allow}, matchResources: {resourceRules: [{operations: [CREATE], apiGroups: [unserved.example.com], apiVersions: [v1], resources: [things]}]}}
