# Samples beside those of services/gateway/kinds/testdata, with more fields set.
---
apiVersion: v1
kind: Pod
metadata: {name: rich}
spec:
  hostname: a
  subdomain: a
  serviceAccountName: robot
  dnsConfig: {nameservers: [192.0.2.1], searches: [a.b], options: [{name: ndots, value: "2"}]}
  hostAliases: [{ip: 192.0.2.1, hostnames: [a]}]
  readinessGates: [{conditionType: a/b}]
  schedulingGates: [{name: a}]
  os: {name: linux}
  resourceClaims: [{name: a, resourceClaimName: a}]
  resources: {limits: {cpu: "4"}}
  tolerations: [{key: a, operator: Equal, value: b, effect: NoExecute, tolerationSeconds: 5}]
  topologySpreadConstraints: [{maxSkew: 1, topologyKey: z, whenUnsatisfiable: DoNotSchedule, labelSelector: {}}]
  affinity:
    nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchFields: [{key: metadata.name, operator: In, values: [a]}]}}]}
    podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: z, labelSelector: {}}]}
  securityContext: {runAsUser: 1, sysctls: [{name: kernel.shm_rmid_forced, value: "1"}], seccompProfile: {type: Localhost, localhostProfile: a}}
  initContainers: [{name: side, image: a, restartPolicy: Always}]
  containers:
  - name: app
    image: a
    ports: [{name: http, containerPort: 80, hostPort: 80}]
    restartPolicy: Never
    restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [1]}}]
    env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: B, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}, {name: C, valueFrom: {secretKeyRef: {name: a, key: a}}}, {name: D, valueFrom: {fileKeyRef: {volumeName: e, path: a, key: a}}}]
    envFrom: [{configMapRef: {name: a}}]
    livenessProbe: {httpGet: {port: 80, httpHeaders: [{name: a, value: b}]}}
    readinessProbe: {grpc: {port: 80}}
    lifecycle: {preStop: {sleep: {seconds: 1}}}
    securityContext: {capabilities: {add: [NET_ADMIN]}, appArmorProfile: {type: RuntimeDefault}}
    volumeMounts: [{name: e, mountPath: /e, subPath: a}]
  volumes:
  - {name: e, emptyDir: {}}
  - {name: s, secret: {secretName: a, items: [{key: a, path: a}]}}
  - {name: p, projected: {sources: [{serviceAccountToken: {path: t}}, {downwardAPI: {items: [{path: d, fieldRef: {fieldPath: metadata.labels}}]}}, {clusterTrustBundle: {name: a, path: c}}, {podCertificate: {signerName: example.com/a, keyType: ED25519, credentialBundlePath: k}}]}}
  - {name: i, image: {reference: a}}
---
apiVersion: v1
kind: Service
metadata: {name: lb}
spec: {type: LoadBalancer, clusterIP: 10.96.0.77, externalTrafficPolicy: Local, healthCheckNodePort: 30078, sessionAffinity: ClientIP, externalIPs: [192.0.2.9], loadBalancerSourceRanges: [10.0.0.0/8], ports: [{port: 80, nodePort: 30077}]}
status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}
---
apiVersion: v1
kind: Service
metadata: {name: ext}
spec: {type: ExternalName, externalName: a.example.com}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: rej}
spec: {type: Limited, limited: {limitResponse: {type: Reject}}}
---
apiVersion: v1
kind: Service
metadata: {name: plain}
spec: {selector: {app: a}, ports: [{name: http, port: 80}, {name: dns, port: 53, protocol: UDP, targetPort: dns}]}
---
apiVersion: v1
kind: Service
metadata: {name: balanced}
spec: {type: LoadBalancer, externalTrafficPolicy: Local, selector: {app: a}, ports: [{port: 80}]}
status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}
