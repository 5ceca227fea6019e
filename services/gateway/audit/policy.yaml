# The default policy: who did what, to which object and with what result, and no bodies.
apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  # The services' heartbeats, and their keeping up with the feed, would push out everything else.
  - level: None
    users: &control-plane [system:kube-controller-manager, system:kube-scheduler]
    verbs: &renewals [update, patch]
    resources: &leases [{group: coordination.k8s.io, resources: [leases]}]
  - level: None
    userGroups: [system:nodes]
    verbs: *renewals
    resources: *leases
  - level: None
    users: *control-plane
    nonResourceURLs: &feed [/wherry.v1.FeedService/Refill, /wherry.v1.FeedService/Report]
  - level: None
    userGroups: [system:nodes, system:proxies]
    nonResourceURLs: *feed
  # So would the autoscalers' readings, and the agents' answers to requests that have events of their own.
  - level: None
    users: [system:kube-controller-manager]
    verbs: [get, list]
    resources:
      - {group: metrics.k8s.io}
      - {group: custom.metrics.k8s.io}
      - {group: external.metrics.k8s.io}
      - {group: "*", resources: ["*/scale"]}
  - level: None
    users: [system:kube-controller-manager]
    nonResourceURLs: [/apis/metrics.k8s.io, /apis/custom.metrics.k8s.io, /apis/external.metrics.k8s.io]
  - level: None
    userGroups: [system:nodes]
    nonResourceURLs: [/wherry.v1.StreamService/Carry]
  - level: None
    nonResourceURLs: [/healthz*, /livez*, /readyz*]
  - level: Metadata
