package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
)

// registryPatience is how long a registry may be out of reach before that is taken to last.
const registryPatience = 12 * time.Second

var imageFaults = []string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"}

func saysAny(text string, phrases ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

func badImage(e *Evidence, c container) []Finding {
	waiting := c.waiting()
	if !slices.Contains(imageFaults, waiting.Reason) {
		return nil
	}
	_, answer, wrapped := strings.Cut(waiting.Message, "ErrImagePull: ")
	if !wrapped {
		answer = waiting.Message
	}
	workload, _ := e.workloadOf(c.pod)
	f := Finding{Layer: running, Reason: "ImageNotFound", Outlook: Hopeless, Seen: e.lastFailure(c), Quote: []string{waiting.Reason + ": " + answer}}
	f.Fix = advise("Build or push an image of that name, or put the right one in place of IMAGE:", kubectl(c.pod.Namespace, "set", "image", Ref(workload), c.Name+"=IMAGE"))
	if _, bare := workload.(*corev1.Pod); !bare && !replacesBrokenPods(workload) {
		f.Fix = e.edit(c.pod, "Build or push an image of that name, or correct the name")
	}
	// The image's own name must not pass for the registry's words.
	said := strings.Join(slices.DeleteFunc(strings.Fields(answer), func(word string) bool { return strings.Contains(word, "/") || strings.Trim(word, `",:`) == c.Image }), " ")
	switch {
	case waiting.Reason == "InvalidImageName":
		f.Reason, f.Seen, f.Message = waiting.Reason, time.Time{}, fmt.Sprintf("%s asks for %q, which cannot be an image's name.", c.title(), c.Image)
	case waiting.Reason == "ErrImageNeverPull":
		f.Seen, f.Message = time.Time{}, fmt.Sprintf("The image %s of %s is not on the engine, and its imagePullPolicy is Never.", c.Image, c)
	case saysAny(said, "repository does not exist"):
		f.Message = fmt.Sprintf("The image %s of %s does not exist, or needs a login: the registry does not say which.", c.Image, c)
	case saysAny(said, "unauthorized", "no basic auth", "authentication required", "denied", "forbidden"):
		f.Reason, f.Message, f.Fix = "ImageNotAuthorized", fmt.Sprintf("The registry refuses the image %s to %s. %s", c.Image, c, e.logins(c.pod)), e.logIn(c)
	case saysAny(said, "not found", "manifest unknown", "name unknown", "no matching manifest"):
		f.Message = fmt.Sprintf("The image %s of %s is not on the engine, and was not found in its registry.", c.Image, c)
	default:
		f.Reason, f.Message = "ImagePullFailed", fmt.Sprintf("The image %s of %s was not found on the engine, and could not be pulled.", c.Image, c)
		if f.Outlook = Stuck; e.since(c.pod.CreationTimestamp) < registryPatience || saysAny(said, "toomanyrequests", "unexpected http status") {
			f.Outlook = Unsure
		}
	}
	// The pull is tried again as soon as its Secret appears.
	if f.Outlook == Hopeless && !f.Seen.IsZero() && slices.ContainsFunc(c.pod.Spec.ImagePullSecrets, func(ref corev1.LocalObjectReference) bool { return e.Secrets.lacks(ref.Name) }) {
		f.Outlook, f.Seen = Stuck, time.Time{}
	}
	if len(e.Builds[c.pod.Spec.NodeName][c.Image]) > 0 && f.Reason != "ImageNotAuthorized" {
		f.Reason, f.Outlook, f.Fix = "ImagePullBackOff", Unsure, e.restart(c.pod, "Wait for the next try, which can take five minutes, or start afresh")
		f.Message = fmt.Sprintf("The image %s is on the engine now, but the last try to get it for %s failed.", c.Image, c)
	}
	return []Finding{f}
}

func (e *Evidence) logins(pod *corev1.Pod) string {
	var tried []string
	for _, ref := range pod.Spec.ImagePullSecrets {
		if e.Secrets.lacks(ref.Name) {
			return fmt.Sprintf("Its imagePullSecret %q does not exist%s", ref.Name, ending(e.Secrets.nearest(ref.Name)))
		}
		tried = append(tried, ref.Name)
	}
	if len(tried) == 0 {
		return "The pod has no imagePullSecrets."
	}
	return fmt.Sprintf("No login in %s is accepted.", listed(tried))
}

func (e *Evidence) logIn(c container) Fix {
	server := "REGISTRY"
	if named, err := reference.ParseDockerRef(c.Image); err == nil {
		server = reference.Domain(named)
	}
	secret := "registry-login"
	for _, taken := e.Secrets.Keys[secret]; taken; _, taken = e.Secrets.Keys[secret] {
		secret += "-new"
	}
	fix := e.edit(c.pod, "Give it a login, with your own USER and PASSWORD",
		set("/imagePullSecrets", append(slices.Clone(c.pod.Spec.ImagePullSecrets), corev1.LocalObjectReference{Name: secret})))
	fix.Commands = slices.Insert(fix.Commands, 0,
		kubectl(c.pod.Namespace, "create", "secret", "docker-registry", secret, "--docker-server="+server, "--docker-username=USER", "--docker-password=PASSWORD"))
	return fix
}

// olderBuild leaves a container that has crashed to the rules for that: its next run gets the new build.
func olderBuild(e *Evidence, c container) []Finding {
	current := e.Builds[c.pod.Spec.NodeName][c.Image]
	if c.init || c.status.State.Running == nil || c.status.Image != c.Image || len(current) == 0 || c.status.ImageID == "" || slices.Contains(current, c.status.ImageID) {
		return nil
	}
	f := Finding{
		Layer: running, Reason: "OlderBuild", Outlook: Tolerable, Fix: e.restart(c.pod, "Replace its pods, so that they get the new build"),
		Message: fmt.Sprintf("%s runs an older build of %s: it has %s, and that tag is now %s.", c.title(), c.Image, shortID(c.status.ImageID), shortID(current[0])),
	}
	if !c.status.Ready {
		f.Outlook = Unsure
	}
	return []Finding{f}
}

func shortID(id string) string { return fmt.Sprintf("%.12s", id[strings.LastIndex(id, ":")+1:]) }
