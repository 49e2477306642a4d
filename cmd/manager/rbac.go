package main

// The manager's rights, from which "make generate" writes config/rbac/role.yaml.

// Subscriptions, their finalizer and their status.
// +kubebuilder:rbac:groups=tplsync.io,resources=subscriptions;subscriptions/status,verbs=patch

// Everything that a Subscription reads or writes, it does as its own account.
// +kubebuilder:rbac:groups="",resources=serviceaccounts,verbs=impersonate

// One watch for each kind in use finds drift, and any kind may come into use.
// There is no "get": on "*" it would reach subresources such as pods/exec.
// +kubebuilder:rbac:groups=*,resources=*,verbs=list;watch

// +kubebuilder:rbac:groups="";events.k8s.io,resources=events,verbs=create;patch

// Callers of the metrics endpoint are authenticated and authorized.
// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

// The records and the leader's lease.
// +kubebuilder:rbac:groups="",namespace=tplsync-system,resources=secrets,verbs=get;create;update;patch;delete
// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=tplsync-system,resources=leases,verbs=get;create;update

// The fleet: each member's namespace, and in it the Deliveries, their payloads, state and the heartbeat.
// +kubebuilder:rbac:groups=tplsync.io,resources=memberclusters/status;deliveries/status,verbs=update
// +kubebuilder:rbac:groups=tplsync.io,resources=deliveries,verbs=create;patch;delete
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=create
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;create;update;delete
// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,resourceNames=heartbeat,verbs=create;patch
