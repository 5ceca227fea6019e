name: classes
given:
- {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fixed}, provisioner: example.com/a}
- {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: usual, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}, provisioner: example.com/a, allowVolumeExpansion: true}
- {apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: usual, annotations: {ingressclass.kubernetes.io/is-default-class: "true"}}, spec: {controller: example.com/a}}
- {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: fixed}, spec: {storageClassName: fixed, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}, status: {phase: Bound}}
- {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: growing}, spec: {storageClassName: usual, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}, status: {phase: Bound}}
- {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: unbound}, spec: {storageClassName: usual, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
tried:
- until: usual
  mutated: storageClassName|finalizers
  object: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: claim}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
- object: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: annotated, annotations: {volume.beta.kubernetes.io/storage-class: a}}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
- {object: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: fixed}}, patch: {spec: {resources: {requests: {storage: 2Gi}}}}}
- {object: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: growing}}, patch: {spec: {resources: {requests: {storage: 2Gi}}}}}
- {object: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: unbound}}, patch: {spec: {resources: {requests: {storage: 2Gi}}}}}
- until: usual
  mutated: ingressClassName
  object: {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: ingress}, spec: {defaultBackend: {service: {name: a, port: {number: 80}}}}}
- object: {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: annotated, annotations: {kubernetes.io/ingress.class: a}}, spec: {defaultBackend: {service: {name: a, port: {number: 80}}}}}
