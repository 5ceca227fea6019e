package recipe

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"wherry.dev/wherry/services/internal/cache"
)

// Variables is an environment.
type Variables map[string]string

// Environment returns a container's variables. Its env wins over its envFrom, and both over links.
func Environment(pod *corev1.Pod, c corev1.Container, sources Sources, links Variables) (Variables, error) {
	env := Variables{}
	maps.Copy(env, links)
	for _, from := range c.EnvFrom {
		var data map[string][]byte
		var err error
		if ref := from.ConfigMapRef; ref != nil {
			data, err = sources.configMap(ref.Name, ref.Optional, false)
		} else if ref := from.SecretRef; ref != nil {
			data, err = sources.secret(ref.Name, ref.Optional)
		}
		if err != nil {
			return nil, err
		}
		for key, value := range data {
			env[from.Prefix+key] = string(value)
		}
	}
	for _, variable := range c.Env {
		if variable.ValueFrom == nil {
			env[variable.Name] = env.Expand(variable.Value)
			continue
		}
		value, set, err := valueFrom(pod, c, sources, variable.ValueFrom)
		if err != nil {
			return nil, err
		}
		if set {
			env[variable.Name] = value
		}
	}
	for name, value := range env {
		// The runtime's own refusal would quote the value, which may be a secret.
		if strings.ContainsRune(value, 0) {
			return nil, fmt.Errorf("the variable %s holds a NUL byte, which no environment can; mount the value as a file instead", name)
		}
	}
	return env, nil
}

func valueFrom(pod *corev1.Pod, c corev1.Container, sources Sources, from *corev1.EnvVarSource) (value string, set bool, err error) {
	pick := func(data map[string][]byte, err error, kind, name, key string, optional *bool) (string, bool, error) {
		value, set := data[key]
		if err == nil && !set && !ptr.Deref(optional, false) {
			err = fmt.Errorf("couldn't find key %s in %s %s/%s", key, kind, pod.Namespace, name)
		}
		return string(value), set, err
	}
	switch {
	case from.FieldRef != nil:
		value, err = podField(pod, from.FieldRef.FieldPath)
	case from.ResourceFieldRef != nil:
		value, err = resourceField(pod, c.Name, from.ResourceFieldRef, sources.Allocatable)
	case from.ConfigMapKeyRef != nil:
		ref := from.ConfigMapKeyRef
		data, err := sources.configMap(ref.Name, ref.Optional, false)
		return pick(data, err, "ConfigMap", ref.Name, ref.Key, ref.Optional)
	case from.SecretKeyRef != nil:
		ref := from.SecretKeyRef
		data, err := sources.secret(ref.Name, ref.Optional)
		return pick(data, err, "Secret", ref.Name, ref.Key, ref.Optional)
	case from.FileKeyRef != nil:
		return sources.fileKey(from.FileKeyRef)
	default:
		err = errors.New("Wherry does not know the source of one of the variables")
	}
	return value, true, err
}

// Expand replaces each $(NAME) that is set, and leaves the others as they are. $$ is a plain $.
func (v Variables) Expand(text string) string {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, "$")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		end := strings.IndexByte(rest, ')')
		if !strings.HasPrefix(rest, "(") || end < 0 {
			out.WriteByte('$')
			text = strings.TrimPrefix(rest, "$")
			continue
		}
		value, set := v[rest[1:end]]
		if !set {
			value = "$" + rest[:end+1]
		}
		out.WriteString(value)
		text = rest[end+1:]
	}
}

// Links returns the variables that tell a pod of the API's Service and, unless it declines, of
// those in its namespace.
func Links(s *cache.State, pod *corev1.Pod) Variables {
	var services []*corev1.Service
	if api, ok := cache.Services.Get(s, metav1.NamespaceDefault, "kubernetes"); ok {
		services = append(services, api)
	}
	if ptr.Deref(pod.Spec.EnableServiceLinks, true) {
		services = append(services, cache.Services.In(s, pod.Namespace)...)
	}
	links := Variables{}
	for _, service := range services {
		if address := service.Spec.ClusterIP; address != "" && address != corev1.ClusterIPNone {
			links.link(service)
		}
	}
	return links
}

func (v Variables) link(service *corev1.Service) {
	shout := func(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }
	name, address := shout(service.Name), service.Spec.ClusterIP
	v[name+"_SERVICE_HOST"] = address
	for i, port := range service.Spec.Ports {
		number, protocol := strconv.Itoa(int(port.Port)), strings.ToLower(string(port.Protocol))
		url := protocol + "://" + net.JoinHostPort(address, number)
		if i == 0 {
			v[name+"_SERVICE_PORT"], v[name+"_PORT"] = number, url
		}
		if port.Name != "" {
			v[name+"_SERVICE_PORT_"+shout(port.Name)] = number
		}
		prefix := name + "_PORT_" + number + "_" + string(port.Protocol)
		v[prefix], v[prefix+"_PROTO"], v[prefix+"_PORT"], v[prefix+"_ADDR"] = url, protocol, number, address
	}
}
