---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: "a"}
spec:
  selectors: [{cel: {expression: "device.driver == 'gpu.example.com'"}}]
  config: [{opaque: {driver: gpu.example.com, parameters: {mode: fast}}}]
  extendedResourceName: example.com/gpu
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: "a"}
spec:
  devices:
    requests:
    - {name: one, exactly: {deviceClassName: a, tolerations: [{key: a, value: b, effect: NoSchedule}], capacity: {requests: {memory: 1Gi}}}}
    - {name: two, firstAvailable: [{name: all, deviceClassName: a, allocationMode: All, selectors: [{cel: {expression: "device.driver == 'gpu.example.com'"}}]}]}
    constraints: [{requests: [two/all], matchAttribute: example.com/numa}]
    config: [{requests: [one], opaque: {driver: gpu.example.com, parameters: {mode: fast}}}]
status:
  allocation:
    nodeSelector: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]}
    devices:
      results: [{request: one, driver: gpu.example.com, pool: a, device: a, bindingConditions: [Up], bindingFailureConditions: [Down]}]
      config: [{source: FromClaim, requests: [one], opaque: {driver: gpu.example.com, parameters: {mode: fast}}}]
  reservedFor: [{resource: pods, name: a, uid: u1}]
  devices:
  - driver: gpu.example.com
    pool: a
    device: a
    data: {a: b}
    networkData: {interfaceName: eth1, ips: [192.0.2.5/24]}
    conditions: [{type: Ready, status: "True", reason: Done, message: ok, lastTransitionTime: "2020-01-02T03:04:05Z", observedGeneration: 1}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: "a"}
spec: {metadata: {labels: {app: a}}, spec: {devices: {requests: [{name: one, exactly: {deviceClassName: a}}]}}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: "a"}
spec:
  driver: gpu.example.com
  pool: {name: a, generation: 1, resourceSliceCount: 2}
  perDeviceNodeSelection: true
  devices:
  - name: a
    nodeName: a
    allowMultipleAllocations: true
    attributes: {model: {string: a}, example.com/firmware: {version: 1.2.3}}
    capacity:
      memory: {value: "8", requestPolicy: {default: "4", validRange: {min: "2", max: "6", step: "2"}}}
      cores: {value: "8", requestPolicy: {default: "2", validValues: ["2", "4"]}}
    consumesCounters: [{counterSet: a, counters: {memory: {value: 1Gi}}}]
    taints: [{key: a, value: b, effect: NoSchedule, timeAdded: "2020-01-02T03:04:05Z"}]
    bindingConditions: [Up]
    bindingFailureConditions: [Down]
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: "counters"}
spec:
  driver: gpu.example.com
  pool: {name: a, resourceSliceCount: 2}
  nodeSelector: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]}
  sharedCounters: [{name: a, counters: {memory: {value: 8Gi}}}]
---
apiVersion: resource.k8s.io/v1
kind: DeviceTaintRule
metadata: {name: "a"}
spec: {deviceSelector: {driver: gpu.example.com, pool: a, device: a}, taint: {key: a, value: b, effect: NoExecute, timeAdded: "2020-01-02T03:04:05Z"}}
status: {conditions: [{type: Ready, status: "True", reason: Done, message: ok, lastTransitionTime: "2020-01-02T03:04:05Z", observedGeneration: 1}]}
