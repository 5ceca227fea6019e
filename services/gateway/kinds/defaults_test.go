package kinds

import (
	"bytes"
	"testing"
)

func TestWhatTheServerSets(t *testing.T) {
	all := samples(t)
	// want is in the form of edits, none of which may make a difference to the result.
	for _, c := range []struct{ sample, write, edits, want string }{
		{"StatefulSet/a", create, "", "spec/updateStrategy={type: RollingUpdate, rollingUpdate: {partition: 0, maxUnavailable: 1}}; spec/volumeClaimTemplates/0/kind=PersistentVolumeClaim; status/replicas=0"},
		{"StatefulSet/a", update, "spec/replicas=3; status/replicas=9", "metadata/generation=2; status/replicas=2"},
		{"StatefulSet/a", "status", "spec/replicas=3; status/replicas=9", "metadata/generation=1; spec/replicas=1; status/replicas=9"},
		{"DaemonSet/a", update, "spec/template/spec/containers/0/image=b", "metadata/annotations={deprecated.daemonset.template.generation: '2'}"},
		{"Job/a", create, "", "spec/backoffLimit=6; spec/completions=1; spec/selector={matchLabels: {batch.kubernetes.io/controller-uid: u0}}; metadata/labels/job-name=a"},
		{"Job/indexed", create, "", "spec/backoffLimit=2147483647; spec/podReplacementPolicy=Failed"},
		{"CronJob/a", create, "", "spec/concurrencyPolicy=Allow; spec/successfulJobsHistoryLimit=3"},
		{"ReplicationController/a", create, "", "spec/selector={app: a}; metadata/labels={app: a}"},
		{"Pod/a", "resize", "spec/containers/0/image=b; spec/containers/0/resources/limits/cpu='2'", "spec/containers/0/image='app:1'; spec/containers/0/resources/limits/cpu='2'"},
		{"HorizontalPodAutoscaler/old", create, "spec/targetCPUUtilizationPercentage=", "spec/minReplicas=1; spec/targetCPUUtilizationPercentage=80"},
		{"PersistentVolumeClaim/a", create, "", "spec/dataSourceRef={kind: PersistentVolumeClaim, name: b}; status={phase: Pending}"},
		{"LimitRange/a", create, "", "spec/limits/0/default={cpu: '2'}; spec/limits/0/defaultRequest={cpu: '2'}"},
		{"NetworkPolicy/a", create, "", "spec/policyTypes=[Ingress, Egress]; spec/ingress/0/ports/0/protocol=TCP"},
		{"RoleBinding/a", create, "", "roleRef/apiGroup=rbac.authorization.k8s.io; subjects/0/apiGroup=rbac.authorization.k8s.io"},
		{"CertificateSigningRequest/a", update, "spec/signerName=example.com/other", "spec/signerName=example.com/signer"},
		{"ValidatingWebhookConfiguration/a", create, "", "webhooks/0/clientConfig/service/port=443; webhooks/0/rules/0/scope='*'; webhooks/0/failurePolicy=Fail"},
		{"PriorityLevelConfiguration/a", create, "", "spec/limited/limitResponse/queuing={queues: 64, handSize: 8, queueLengthLimit: 50}"},
		{"ResourceClaim/a", create, "", "spec/devices/requests/0/exactly/count=1; status={}"},
	} {
		t.Run(c.sample+" "+c.write, func(t *testing.T) {
			object, faults := change{sample: c.sample, write: c.write, edits: c.edits}.apply(t, all)
			got := encode(t, object)
			if _, want := decode(t, edited(t, got, c.want)); faults != "" || !bytes.Equal(got, encode(t, want)) {
				t.Errorf("got %s with faults %q, want %s", got, faults, c.want)
			}
		})
	}
}
