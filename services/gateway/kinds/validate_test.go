package kinds

import (
	"testing"
)

func TestWorkloads(t *testing.T) {
	checkChanges(t, []change{
		{"StatefulSet/a", create, "metadata/name=a.b", "metadata.name:Invalid"},
		{"StatefulSet/a", create, "spec/volumeClaimTemplates=", "spec.template.spec.containers[0].volumeMounts[0].name:NotFound"},
		{"StatefulSet/a", update, "spec/serviceName=b; spec/replicas=4", "spec.serviceName:Invalid"},
		{"StatefulSet/a", "status", "status/collisionCount=0", "status.collisionCount:Invalid"},
		{"DaemonSet/a", update, "spec/updateStrategy/rollingUpdate/maxSurge=1", "spec.updateStrategy.rollingUpdate.maxSurge:Invalid"},
		{"Deployment/a", update, "spec/strategy/rollingUpdate/maxUnavailable=101%", "spec.strategy.rollingUpdate.maxUnavailable:Invalid"},
		{"ControllerRevision/a", update, "data={spec: b}", "data:Invalid"},
		{"ReplicationController/a", create, "spec/template=", "spec.selector:Required spec.template:Required"},
		{"Pod/a", update, "spec/containers/0/resources/limits/cpu='2'", "spec:Forbidden"},
		{"Pod/a", "resize", "spec/containers/0/resources/limits=", "spec.containers[0].resources.limits:Forbidden"},
		{"Pod/a", "resize", "spec/resources={}", "spec:Forbidden"},
		{"Pod/a", "resize", "spec/containers/0/name=other", "spec.containers[0].name:Forbidden"},
		{"Pod/a", "status", "status/containerStatuses=[{name: app, allocatedResourcesStatus: [{name: cpu, resources: [{health: Fine}]}]}]", "status.containerStatuses[0].allocatedResourcesStatus[0].resources[0].health:NotSupported"},
		{"Pod/a", "ephemeralcontainers", "spec/ephemeralContainers=[{name: debug, image: a}]", ""},
		{"Pod/a", "ephemeralcontainers", "spec/ephemeralContainers=[{name: app, image: a}]", "spec.ephemeralContainers[0].name:Duplicate"},
		{"PodDisruptionBudget/a", create, "spec/maxUnavailable=1", "spec:Invalid"},
		{"HorizontalPodAutoscaler/a", create, "spec/minReplicas=0", ""},
		{"HorizontalPodAutoscaler/old", create, "spec/minReplicas=0", "spec.metrics:Forbidden"},
		{"HorizontalPodAutoscaler/a", create, "spec/metrics/0/type=Pods", "spec.metrics[0].pods:Required"},
	})
}

func TestJobs(t *testing.T) {
	checkChanges(t, []change{
		{"Job/a", create, "spec/template/spec/restartPolicy=", "spec.template.spec.restartPolicy:Required"},
		{"Job/a", create, "spec/manualSelector=true", "spec.selector:Required spec.template.metadata.labels:Invalid"},
		{"Job/a", update, "spec/template/spec/nodeSelector={zone: b}", "spec.template:Invalid"},
		{"Job/a", "status", "status/failed=0", "status.failed:Invalid"},
		{"Job/indexed", create, "spec/successPolicy/rules/0/succeededIndexes='3-3'", "spec.successPolicy.rules[0].succeededCount:Invalid spec.successPolicy.rules[0].succeededIndexes:Invalid"},
		{"Job/indexed", update, "spec/completions=9", "spec.completions:Invalid"},
		{"Job/indexed", update, "spec/completions=9; spec/parallelism=9", ""},
		{"Job/indexed", "status", "status/failedIndexes='3'", "status.failedIndexes:Invalid"},
		{"CronJob/a", create, "spec/schedule='61 * * * *'", "spec.schedule:Invalid"},
		{"CronJob/a", create, "spec/schedule='TZ=UTC'", "spec.schedule:Invalid"},
		{"CronJob/a", "status", "metadata/finalizers=[bare]", ""},
		{"CronJob/a", create, "spec/timeZone=Local", "spec.timeZone:Invalid"},
	})
}

func TestStorage(t *testing.T) {
	checkChanges(t, []change{
		{"PersistentVolumeClaim/a", update, "spec/resources/requests/storage=3Gi; spec/volumeName=a", ""},
		{"PersistentVolumeClaim/a", update, "spec/resources/requests/storage=1Gi", "spec.resources.requests.storage:Forbidden"},
		{"PersistentVolumeClaim/a", update, "spec/accessModes=[ReadWriteMany]", "spec:Forbidden"},
		{"PersistentVolume/iscsi", create, "spec/iscsi=; spec/local={path: /a}", "spec.nodeAffinity:Required"},
		{"PersistentVolume/a", update, "spec/csi/volumeHandle=b", "spec.persistentvolumesource:Forbidden"},
		{"StorageClass/a", update, "parameters/speed=slow", "parameters:Invalid"},
		{"VolumeAttributesClass/a", create, "parameters=", "parameters:Required"},
		{"VolumeAttachment/inline", create, "spec/source/persistentVolumeName=a", "spec.source:Forbidden"},
		{"CSIDriver/a", create, "spec/tokenRequests/0/expirationSeconds=1", "spec.tokenRequests[0].expirationSeconds:Invalid"},
		{"CSINode/a", update, "spec/drivers/0/nodeID=b", "spec.drivers:Invalid"},
	})
}

func TestNetworks(t *testing.T) {
	checkChanges(t, []change{
		{"NetworkPolicy/a", create, "spec/egress/0/to/0/ipBlock/except=[11.0.0.0/16]", "spec.egress[0].to[0].ipBlock.except[0]:Invalid"},
		{"NetworkPolicy/a", create, "spec/ingress/0/ports/0/endPort=79", "spec.ingress[0].ports[0].endPort:Invalid"},
		{"Ingress/a", create, "spec/rules/0/http/paths/0/path=/a/..", "spec.rules[0].http.paths[0].path:Invalid"},
		{"Ingress/a", create, "spec/rules/0/host=192.0.2.1", "spec.rules[0].host:Invalid"},
		{"Service/a", create, "spec/clusterIP=a; spec/ports/0/port=0", "spec.clusterIPs[0]:Invalid"},
		{"Service/a", create, "spec/type=NodePort", "spec.clusterIPs[0]:Invalid"},
		{"IngressClass/a", update, "spec/controller=example.com/other", "spec.controller:Invalid"},
		{"IPAddress/192.0.2.7", create, "metadata/name=a", "metadata.name:Invalid"},
		{"ServiceCIDR/a", update, "spec/cidrs/-='fd00::/108'", ""},
		{"ServiceCIDR/a", update, "spec/cidrs=[10.98.0.0/16]", "spec.cidrs[0]:Invalid"},
	})
}

func TestAccess(t *testing.T) {
	const approved = "status/conditions/-={type: Approved, status: 'True'}"
	checkChanges(t, []change{
		{"Role/a", create, "rules/0/nonResourceURLs=[/a]", "rules[0].nonResourceURLs:Invalid"},
		{"RoleBinding/a", update, "roleRef/name=b", "roleRef:Invalid"},
		{"ClusterRoleBinding/a", create, "subjects/1/namespace=", "subjects[1].namespace:Required"},
		{"CertificateSigningRequest/a", create, "spec/request=YQ==", "spec.request:Invalid"},
		{"CertificateSigningRequest/a", "approval", approved, ""},
		{"CertificateSigningRequest/a", "status", approved, "status.conditions:Forbidden"},
		{"ClusterTrustBundle/example.com:signer:a", create, "metadata/name=a", "metadata.name:Invalid"},
		{"PodCertificateRequest/a", "status", "status/conditions/0/type=Failed", "status:Invalid"},
		{"MutatingWebhookConfiguration/a", create, "webhooks/0/clientConfig/url='http://a.invalid'", "webhooks[0].clientConfig.url:Invalid"},
		{"ValidatingWebhookConfiguration/a", create, "webhooks/0/matchConditions/0/expression='1'", "webhooks[0].matchConditions[0].expression:Invalid"},
		{"ValidatingAdmissionPolicy/a", create, "spec/variables=", "spec.validations[0].expression:Invalid"},
		{"ValidatingAdmissionPolicyBinding/a", create, "spec/validationActions=[Deny, Warn]", "spec.validationActions:Invalid"},
		{"MutatingAdmissionPolicy/a", create, "spec/mutations/1/jsonPatch/expression='1'", "spec.mutations[1].jsonPatch.expression:Invalid"},
	})
}

func TestLimitsAndDevices(t *testing.T) {
	checkChanges(t, []change{
		{"LimitRange/a", create, "spec/limits/0/maxLimitRequestRatio/cpu='20'", ""},
		{"LimitRange/a", create, "spec/limits/0/maxLimitRequestRatio/cpu='21'", "spec.limits[0].maxLimitRequestRatio[cpu]:Invalid"},
		{"ResourceQuota/a", create, "spec/scopes=[BestEffort]", "spec.scopes:Invalid"},
		{"PriorityClass/a", create, "metadata/name=system-a", "metadata.name:Forbidden"},
		{"PriorityClass/a", update, "value=11", "value:Forbidden"},
		{"RuntimeClass/a", update, "handler=other", "handler:Invalid"},
		{"Event/a", update, "note=Another.", "message:Invalid"},
		{"FlowSchema/a", create, "spec/matchingPrecedence=1", "spec.matchingPrecedence:Invalid"},
		{"FlowSchema/a", create, "metadata/name=catch-all", "spec:Invalid"},
		{"PriorityLevelConfiguration/a", create, "spec/limited/limitResponse/queuing/queues=4", "spec.limited.limitResponse.queuing.handSize:Invalid"},
		{"DeviceClass/a", create, "spec/selectors/0/cel/expression=device.colour", "spec.selectors[0].cel.expression:Invalid"},
		{"ResourceClaim/a", create, "spec/devices/constraints/0/requests=[three]", "spec.devices.constraints[0].requests[0]:Invalid"},
		{"ResourceClaim/a", "status", "status/allocation=", "status.reservedFor:Forbidden"},
		{"ResourceSlice/a", update, "spec/devices/0/allowMultipleAllocations=", ""},
		{"ResourceSlice/counters", create, "spec/allNodes=true", "spec:Invalid"},
	})
}
