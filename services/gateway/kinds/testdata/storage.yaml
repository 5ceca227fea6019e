---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: "a"}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 2Gi}}
  selector: {matchLabels: {app: a}}
  volumeAttributesClassName: fast
  dataSource: {kind: PersistentVolumeClaim, name: b}
status:
  phase: Bound
  capacity: {storage: 1Gi}
  allocatedResources: {storage: 1Gi}
  allocatedResourceStatuses: {storage: NodeResizePending}
  currentVolumeAttributesClassName: fast
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: "a"}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  storageClassName: a
  volumeAttributesClassName: fast
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]}}
  csi: {driver: disk.example.com, volumeHandle: a, nodeStageSecretRef: {name: a, namespace: a}, nodePublishSecretRef: {name: a, namespace: a}}
status: {phase: Available}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: "iscsi"}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  iscsi: {targetPortal: disk.example.com, iqn: "iqn.2001-04.com.example:a", lun: 1, initiatorName: "iqn.2001-04.com.example:b", secretRef: {name: a}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: "a"}
provisioner: example.com/disk
parameters: {speed: fast}
allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [a]}]}]
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttributesClass
metadata: {name: "a"}
driverName: disk.example.com
parameters: {speed: fast}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: "a"}
spec: {attacher: disk.example.com, nodeName: a, source: {persistentVolumeName: a}}
status: {attached: true, attachmentMetadata: {a: b}, attachError: {message: busy, errorCode: 1}}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: "inline"}
spec: {attacher: disk.example.com, nodeName: a, source: {inlineVolumeSpec: {accessModes: [ReadWriteOnce], csi: {driver: disk.example.com, volumeHandle: a}}}}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: "a"}
spec: {tokenRequests: [{audience: a, expirationSeconds: 600}], nodeAllocatableUpdatePeriodSeconds: 10, serviceAccountTokenInSecrets: true}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: "a"}
spec: {drivers: [{name: disk.example.com, nodeID: a, topologyKeys: [zone], allocatable: {count: 1}}]}
---
apiVersion: storage.k8s.io/v1
kind: CSIStorageCapacity
metadata: {name: "a"}
storageClassName: a
nodeTopology: {matchLabels: {app: a}}
capacity: 1Gi
maximumVolumeSize: 1Gi
---
apiVersion: storagemigration.k8s.io/v1
kind: StorageVersionMigration
metadata: {name: "a"}
spec: {resource: {group: apps, resource: deployments}}
status: {resourceVersion: "5", conditions: [{type: Running, status: "True", reason: Started, message: ok, lastTransitionTime: "2020-01-02T03:04:05Z"}]}
