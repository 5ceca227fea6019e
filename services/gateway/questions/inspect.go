package questions

import (
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/pki"
	"wherry.dev/wherry/services/internal/service"
)

// answerTimeout is how long one service may hold up an answer.
const answerTimeout = 10 * time.Second

// Settings are those of one running service.
type Settings struct {
	Service string `json:"service"`
	Node    string `json:"node,omitempty"`
	// Host sets replicas apart, and is there only if there are several.
	Host     string            `json:"host,omitempty"`
	Settings map[string]string `json:"settings,omitempty"`
	// Error says why the settings are not known.
	Error string `json:"error,omitempty"`
}

// Settings returns the gateway's own, and asks the control plane and some nodes for theirs.
func (d *Desk) Settings(ctx context.Context, nodes []string) []*Settings {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	all := []*Settings{{Service: "gateway", Settings: service.Settings()}}
	var asking sync.WaitGroup
	ask := func(name, node string, subject pki.Subject) {
		replicas := d.Present(Is(subject))
		if len(replicas) == 0 {
			all = append(all, &Settings{Service: name, Node: node, Error: "it is not connected"})
		}
		for _, replica := range replicas {
			s := &Settings{Service: name, Node: node}
			if all = append(all, s); len(replicas) > 1 {
				s.Host = replica.Host
			}
			asking.Go(func() {
				answer, err := replica.Ask(ctx, &wherryv1.AnswerResponse{Question: &wherryv1.AnswerResponse_Settings{Settings: true}})
				if s.Settings = answer.GetSettings(); err != nil {
					s.Error = err.Error()
				}
			})
		}
	}
	ask("controller", "", pki.Controller)
	ask("scheduler", "", pki.Scheduler)
	for _, node := range nodes {
		ask("node-agent", node, pki.Agent(node))
		ask("proxy", node, pki.Proxy(node))
	}
	asking.Wait()
	return all
}

// Rules has a node's proxy read the Service rules from its kernel.
func (d *Desk) Rules(ctx context.Context, node string) ([]*wherryv1.ServiceRule, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	proxies := d.Present(Is(pki.Proxy(node)))
	if len(proxies) == 0 {
		return nil, apierrors.NewServiceUnavailable(fmt.Sprintf(
			"the proxy of node %s is not connected; `kubectl logs -n kube-system kube-proxy-%[1]s` may say why", node))
	}
	answer, err := proxies[0].Ask(ctx, &wherryv1.AnswerResponse{Question: &wherryv1.AnswerResponse_Rules{Rules: true}})
	if err != nil {
		return nil, apierrors.NewServiceUnavailable(fmt.Sprintf("asking the proxy of node %s for its rules: %v", node, err))
	}
	return answer.GetRules(), nil
}
