package rules

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"wherry.dev/wherry/services/gateway/progress"
)

var (
	noAccount     = regexp.MustCompile(`serviceaccount "([^"]+)" not found`)
	overQuota     = regexp.MustCompile(`exceeded quota: ([^,]+), requested: (\S+), used:`)
	silentOnQuota = regexp.MustCompile(`failed quota: ([^:]+): must specify`)
	insecure      = regexp.MustCompile(`violates PodSecurity "(\w+)`)
	byWebhook     = regexp.MustCompile(`(admission|failed calling) webhook "([^"]+)"`)
	byPolicy      = regexp.MustCompile(`ValidatingAdmissionPolicy '([^']+)'`)
)

// refusedPods explains why a workload's controller cannot create its pods.
func refusedPods(e *Evidence, object Object) []Finding {
	state, ok := progress.Of(object)
	if !ok || state.Lacks == "" || state.Unseen || state.Failure != "" {
		return nil
	}
	conditions := conditionsOf(object)
	at := slices.IndexFunc(conditions, func(c condition) bool {
		return c.Type == "ReplicaFailure" && c.Status == "True" || c.Reason == "ReplicaSetCreateError"
	})
	if at < 0 {
		return nil
	}
	workload, _ := e.workloadOf(object)
	// A Deployment repeats the condition of its ReplicaSet, which may be an earlier template's.
	repeats := object.GetObjectKind().GroupVersionKind().Kind == "Deployment" && conditions[at].Type == "ReplicaFailure"
	if repeats && slices.ContainsFunc(e.Objects, func(o Object) bool { return slices.Contains(e.Owners[o.GetUID()], object) && !isPod(o) }) {
		return nil
	}
	said, seen := conditions[at].Message, object.GetCreationTimestamp().Time
	// The condition keeps the first refusal, and the Events have the latest.
	if event := e.lastEvent(object, func(event *corev1.Event) bool { return event.Reason == conditions[at].Reason }); event != nil {
		said, seen = strings.TrimPrefix(event.Message, "Error creating: "), event.LastTimestamp.Time
	}
	f := e.refusal(workload, state, said)
	if f.Layer, f.Blames, f.Seen = configuration, workload, seen; f.Outlook != Underway {
		f.Quote = quote(said)
	}
	return []Finding{f}
}

func isPod(object Object) bool {
	_, ok := object.(*corev1.Pod)
	return ok
}

// lifted is for a refusal that the controller has yet to find gone.
var lifted = Finding{Reason: "Starting", Outlook: Underway, Message: "What refused its pods has changed, and its controller will try again within a minute."}

func (e *Evidence) refusal(workload Object, state progress.State, said string) Finding {
	namespace := workload.GetNamespace()
	if match := byWebhook.FindStringSubmatch(said); match != nil {
		search := "kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations -o custom-columns='KIND:.kind,NAME:.metadata.name,WEBHOOKS:.webhooks[*].name'"
		if match[1] == "admission" {
			return Finding{Reason: "WebhookDenied", Outlook: Stuck, Message: fmt.Sprintf("The webhook %q refuses its pods.", match[2]),
				Fix: advise("Change the pods as it asks, or exempt them in its configuration, which this finds:", search)}
		}
		return Finding{Reason: "WebhookFailed", Message: fmt.Sprintf("Its pods are refused, because the webhook %q does not answer.", match[2]),
			Fix: advise("Start the webhook's server, or delete its configuration if it is left over. This finds it:", search)}
	}
	if match := noAccount.FindStringSubmatch(said); match != nil {
		return e.missingAccount(workload, match[1])
	}
	if match := overQuota.FindStringSubmatch(said); match != nil {
		return e.quotaExceeded(workload, state, match[1], match[2])
	}
	if match := silentOnQuota.FindStringSubmatch(said); match != nil {
		return Finding{Reason: "QuotaNeedsResources", Outlook: Stuck,
			Message: fmt.Sprintf("The quota %q refuses its pods, because they do not say how much they use.", match[1]),
			Fix: advise("Give each container requests and limits. These figures are a first guess:",
				kubectl(namespace, "set", "resources", Ref(workload), "--requests=cpu=50m,memory=64Mi", "--limits=cpu=500m,memory=256Mi"))}
	}
	if match := insecure.FindStringSubmatch(said); match != nil {
		return e.insecurePods(workload, state, match[1], said)
	}
	if match := byPolicy.FindStringSubmatch(said); match != nil {
		return Finding{Reason: "PolicyDenied", Outlook: Stuck, Message: fmt.Sprintf("The admission policy %q refuses its pods.", match[1]),
			Fix: advise("Change the pods as it asks. This shows what it tests:", kubectl("", "get", "validatingadmissionpolicy/"+match[1], "-o", "yaml"))}
	}
	return Finding{Reason: "FailedCreate", Outlook: Stuck, Message: "Its pods are refused.", Fix: e.edit(workload, "Correct what that names")}
}

func (e *Evidence) missingAccount(workload Object, name string) Finding {
	if _, there := e.ServiceAccounts.Keys[name]; there {
		return lifted
	}
	nearest := e.ServiceAccounts.nearest(name)
	f := Finding{
		Reason: "MissingServiceAccount", Outlook: Stuck,
		Message: fmt.Sprintf("Its pods are refused, because the ServiceAccount %q does not exist%s", name, ending(nearest)),
		Fix:     advise("Create it:", kubectl(workload.GetNamespace(), "create", "serviceaccount", name)),
	}
	if _, changeable := templatePath(workload); nearest != "" && changeable {
		f.Fix = e.edit(workload, fmt.Sprintf("Create it, or use %q", nearest), set("/serviceAccountName", nearest))
	}
	return f
}

// quotaExceeded takes what one pod asks for, as "NAME=AMOUNT,...".
func (e *Evidence) quotaExceeded(workload Object, state progress.State, name, asked string) Finding {
	f := Finding{
		Reason: "QuotaExceeded", Outlook: Stuck, Message: fmt.Sprintf("The quota %q has no room for its pods.", name),
		Fix: advise("Ask for less, or raise the quota:", kubectl(workload.GetNamespace(), "edit", "resourcequota/"+name)),
	}
	quota, ok := find(e.Quotas, name)
	if !ok && e.Quotas.Whole {
		return lifted
	}
	if !ok {
		return f
	}
	if e.Leaving {
		f.Outlook = Unsure
	}
	missing := state.Wanted
	for _, pod := range Judged[*corev1.Pod](e) {
		if own, _ := e.workloadOf(pod); own == workload && pod.DeletionTimestamp == nil && !ended(pod) && !e.Superseded[pod.UID] {
			missing--
		}
	}
	var steps []step
	for item := range strings.SplitSeq(asked, ",") {
		what, text, _ := strings.Cut(item, "=")
		each, err := resource.ParseQuantity(text)
		hard, limited := quota.Spec.Hard[corev1.ResourceName(what)]
		needed := quota.Status.Used[corev1.ResourceName(what)].DeepCopy()
		if needed.Add(each); err == nil && limited && needed.Cmp(hard) > 0 {
			each.Mul(int64(max(missing, 1) - 1))
			needed.Add(each)
			steps = append(steps, set("/spec/hard/"+escaped(what), needed.String()))
		}
	}
	if len(steps) == 0 {
		return lifted
	}
	f.Fix = advise("Ask for less, or raise the quota to what they need:", patch(quota, steps...))
	return f
}
