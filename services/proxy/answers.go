package main

import (
	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/cache"
	"wherry.dev/wherry/services/internal/client"
	"wherry.dev/wherry/services/proxy/kernel"
	"wherry.dev/wherry/services/proxy/rules"
)

// answers takes the rules from the kernel, and only their names from the cache.
func (f *follower) answers(namespace *kernel.Kernel) client.Answers {
	return client.Answers{Rules: func() (explained []*wherryv1.ServiceRule, err error) {
		held, err := namespace.Services()
		if err == nil {
			f.cache.Read(func(state *cache.State) { explained = rules.Explain(state, f.compiler.Node, held) })
		}
		return explained, err
	}}
}
