---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: "a"}
spec:
  podSelector: {matchLabels: {app: a}}
  ingress: [{ports: [{port: 80, endPort: 90}], from: [{podSelector: {matchLabels: {app: a}}, namespaceSelector: {}}]}]
  egress: [{ports: [{port: dns, protocol: UDP}], to: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}}]}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: "a"}
spec:
  ingressClassName: a
  defaultBackend: {resource: {apiGroup: example.com, kind: Bucket, name: a}}
  tls: [{hosts: [a.example.com], secretName: a}]
  rules: [{host: "*.example.com", http: {paths: [{path: /a, pathType: Prefix, backend: {service: {name: a, port: {number: 80}}}}]}}]
status: {loadBalancer: {ingress: [{ip: 192.0.2.1, hostname: a.example.com, ports: [{port: 80, protocol: TCP}]}]}}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: "a"}
spec: {controller: example.com/ingress, parameters: {apiGroup: example.com, kind: Settings, name: a}}
---
apiVersion: networking.k8s.io/v1
kind: IPAddress
metadata: {name: "192.0.2.7"}
spec: {parentRef: {group: example.com, resource: gateways, namespace: a, name: a}}
---
apiVersion: networking.k8s.io/v1
kind: ServiceCIDR
metadata: {name: "a"}
spec: {cidrs: [10.97.0.0/16]}
status: {conditions: [{type: Ready, status: "True", reason: Done, message: ok, lastTransitionTime: "2020-01-02T03:04:05Z", observedGeneration: 1}]}
