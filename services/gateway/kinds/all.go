package kinds

// All lists the built-in kinds.
var All = []*Kind{
	ConfigMap,
	Deployment,
	EndpointSlice,
	Endpoints,
	Event,
	Lease,
	Namespace,
	Node,
	Pod,
	ReplicaSet,
	Secret,
	Service,
	ServiceAccount,
}
