package kinds

// All lists the built-in kinds.
var All = []*Kind{
	ConfigMap,
	ControllerRevision,
	CronJob,
	DaemonSet,
	Deployment,
	EndpointSlice,
	Endpoints,
	Event,
	Job,
	Lease,
	LimitRange,
	Namespace,
	Node,
	PersistentVolume,
	PersistentVolumeClaim,
	Pod,
	PodTemplate,
	ReplicaSet,
	ReplicationController,
	ResourceQuota,
	Secret,
	Service,
	ServiceAccount,
	StatefulSet,
}
