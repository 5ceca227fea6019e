---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: "a"}
spec:
  selector: {matchLabels: {app: a}}
  serviceName: a
  minReadySeconds: 1
  ordinals: {start: 1}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: app, image: "app:1", volumeMounts: [{name: data, mountPath: /data}]}]}
  volumeClaimTemplates:
  - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
status: {replicas: 2, readyReplicas: 2, currentReplicas: 1, updatedReplicas: 1, availableReplicas: 1, collisionCount: 1, observedGeneration: 1}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: "a"}
spec: {selector: {matchLabels: {app: a}}, minReadySeconds: 1, template: {metadata: {labels: {app: a}}, spec: {containers: [{name: app, image: "app:1"}]}}}
status: {currentNumberScheduled: 1, numberMisscheduled: 1, desiredNumberScheduled: 1, numberReady: 1, numberAvailable: 1, collisionCount: 1}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: "a"}
spec: {selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {containers: [{name: app, image: "app:1"}]}}}
status: {replicas: 2, readyReplicas: 2, availableReplicas: 1}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: "a"}
spec: {selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {containers: [{name: app, image: "app:1"}]}}}
status: {replicas: 2, readyReplicas: 2, availableReplicas: 1}
---
apiVersion: apps/v1
kind: ControllerRevision
metadata: {name: "a"}
revision: 1
data: {spec: a}
---
apiVersion: batch/v1
kind: Job
metadata: {name: "a"}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: "app:1"}]}}}
status: {active: 1, ready: 1, failed: 1, succeeded: 1, startTime: "2020-01-02T03:04:05Z", uncountedTerminatedPods: {succeeded: [u1], failed: [u2]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: "indexed"}
spec:
  completionMode: Indexed
  completions: 8
  parallelism: 2
  suspend: true
  backoffLimitPerIndex: 1
  maxFailedIndexes: 2
  activeDeadlineSeconds: 60
  ttlSecondsAfterFinished: 60
  managedBy: example.com/queue
  successPolicy: {rules: [{succeededIndexes: "0,2-4", succeededCount: 2}]}
  podFailurePolicy:
    rules:
    - {action: FailIndex, onExitCodes: {containerName: app, operator: In, values: [1, 2]}}
    - {action: Ignore, onPodConditions: [{type: DisruptionTarget}]}
  template: {spec: {restartPolicy: Never, nodeSelector: {zone: a}, containers: [{name: app, image: "app:1", resources: {limits: {cpu: "1"}}}]}}
status:
  completedIndexes: "0,2-4"
  failedIndexes: "1"
  startTime: "2020-01-02T03:04:05Z"
  completionTime: "2020-01-02T03:04:05Z"
  conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: "a"}
spec:
  schedule: "5 * * * *"
  timeZone: Europe/Oslo
  startingDeadlineSeconds: 60
  jobTemplate: {metadata: {labels: {app: a}}, spec: {template: {spec: {restartPolicy: OnFailure, containers: [{name: app, image: "app:1"}]}}}}
status: {lastScheduleTime: "2020-01-02T03:04:05Z"}
---
apiVersion: v1
kind: ReplicationController
metadata: {name: "a"}
spec: {minReadySeconds: 1, template: {metadata: {labels: {app: a}}, spec: {containers: [{name: app, image: "app:1"}]}}}
status: {replicas: 2, readyReplicas: 2, availableReplicas: 1, fullyLabeledReplicas: 1}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: "a"}
template: {metadata: {labels: {app: a}}, spec: {containers: [{name: app, image: "app:1"}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: "a"}
spec:
  initContainers: [{name: init, image: "app:1", resources: {requests: {cpu: 100m}}}]
  containers: [{name: app, image: "app:1", resources: {requests: {cpu: 100m, memory: 1Mi, ephemeral-storage: 1Mi}, limits: {cpu: "1"}}}]
status: {phase: Running, podIP: 10.244.0.2}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: "a"}
spec: {minAvailable: 50%, selector: {matchLabels: {app: a}}, unhealthyPodEvictionPolicy: AlwaysAllow}
status: {disruptionsAllowed: 1, currentHealthy: 1, desiredHealthy: 1, expectedPods: 1, conditions: [{type: Ready, status: "True", reason: Done, message: ok, lastTransitionTime: "2020-01-02T03:04:05Z", observedGeneration: 1}]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: "a"}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}
  maxReplicas: 5
  behavior: {scaleDown: {stabilizationWindowSeconds: 60, tolerance: 50m}}
  metrics:
  - {type: Object, object: {describedObject: {apiVersion: v1, kind: Service, name: a}, metric: {name: hits}, target: {type: Value, value: "5"}}}
  - {type: Pods, pods: {metric: {name: hits, selector: {matchLabels: {app: a}}}, target: {type: AverageValue, averageValue: "5"}}}
  - {type: External, external: {metric: {name: queue}, target: {type: Value, value: "5"}}}
  - {type: ContainerResource, containerResource: {name: memory, container: app, target: {type: AverageValue, averageValue: 1Mi}}}
  - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}
status:
  currentReplicas: 1
  desiredReplicas: 2
  currentMetrics: [{type: Object, object: {describedObject: {apiVersion: v1, kind: Service, name: a}, metric: {name: hits}, current: {value: "4"}}}]
  conditions: [{type: Ready, status: "True", reason: Done, message: ok, lastTransitionTime: "2020-01-02T03:04:05Z", observedGeneration: 1}]
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: "old"}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 5, targetCPUUtilizationPercentage: 50}
status: {currentReplicas: 1, desiredReplicas: 2, currentCPUUtilizationPercentage: 70}
