package cluster

import (
	"fmt"
	"strings"
)

// File joins YAML documents.
func File(documents ...string) string { return strings.Join(documents, "\n---\n") }

// Fill puts the specimen's image and the user's namespace in place of $IMAGE and $NAMESPACE.
func (u *User) Fill(manifest string) string {
	return strings.NewReplacer("$IMAGE", Image, "$NAMESPACE", u.Namespace).Replace(manifest)
}

// Deployment runs `specimen serve FLAGS` in pods labelled app=NAME, which are ready while /check/ready passes.
func Deployment(name string, replicas int, flags ...string) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      containers:
        - name: app
          image: $IMAGE
          imagePullPolicy: IfNotPresent
          command: [specimen]
          args: [serve, %[3]s]
          readinessProbe: {httpGet: {path: /check/ready, port: 8080}, periodSeconds: 1, timeoutSeconds: 30}`,
		name, replicas, strings.Join(flags, ", "))
}

// Service puts the pods labelled app=NAME on port 80 of a ClusterIP.
func Service(name string) string { return service(name, "ClusterIP", 80) }

// LoadBalancer puts the pods labelled app=NAME on a port of the host.
func LoadBalancer(name string, port int) string { return service(name, "LoadBalancer", port) }

func service(name, kind string, port int) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: Service
metadata: {name: %[1]s}
spec: {type: %[2]s, selector: {app: %[1]s}, ports: [{port: %[3]d, targetPort: 8080}]}`, name, kind, port)
}

// ConfigMap has one entry, "key".
func ConfigMap(name, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {key: %q}", name, value)
}

// Pod is a pod with one container, "app", and the label app=NAME.
type Pod struct {
	Name string
	// Image is the specimen's unless it is set.
	Image string
	// Command is a YAML list. It is [specimen, serve] unless it is set.
	Command string
	// Container and Spec are further lines of YAML for each, not indented.
	Container, Spec string
}

// Manifest returns the pod as YAML.
func (p Pod) Manifest() string {
	if p.Image == "" {
		p.Image, p.Container = "$IMAGE", "imagePullPolicy: IfNotPresent\n"+p.Container
	}
	if p.Command == "" {
		p.Command = "[specimen, serve]"
	}
	return fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %[1]s, labels: {app: %[1]s}}
spec:
  containers:
    - name: app
      image: %[2]s
      command: %[3]s
      %[4]s
  %[5]s
`, p.Name, p.Image, p.Command, strings.ReplaceAll(p.Container, "\n", "\n      "), strings.ReplaceAll(p.Spec, "\n", "\n  "))
}

// On is the line of a pod's Spec that asks for a node.
func On(node string) string { return "nodeSelector: {kubernetes.io/hostname: " + node + "}" }

// Nodes are the nodes of compose.yaml.
var Nodes = []string{"node-1", "node-2"}
