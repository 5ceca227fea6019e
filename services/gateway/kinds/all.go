package kinds

// All lists the built-in kinds.
var All = []*Kind{
	ConfigMap,
	Lease,
	Namespace,
	Secret,
	ServiceAccount,
}
