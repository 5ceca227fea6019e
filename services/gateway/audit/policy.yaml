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
  - level: None
    nonResourceURLs: [/healthz*, /livez*, /readyz*]
  - level: Metadata
