//go:build soak

package faults_test

import (
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// startupTime is how long a replica takes to become ready. It is long enough to catch an old one that goes too soon.
const startupTime = time.Second

// A replicaAudit does the work of the members' controllers and kubelets, and checks the fleet's invariants.
//
// No replica becomes ready between its reads of the members, because only the audit makes one ready.
// So the sum of those reads is never less than what was ready when the last one ended.
type replicaAudit struct {
	*world
	members []*soakMember
	// changed has the time at which each generation of a workload was first seen.
	changed map[generation]time.Time
	// claims has the UID of each claim that a member has ever had, by member and name.
	claims map[string]map[string]types.UID

	lock sync.Mutex
	// wanted has each workload's total, and least how many of those must be ready at any time.
	wanted, least map[string]int32
	// resized has the workloads whose total has changed since the fleet was last at rest.
	resized map[string]bool
	// running has what each member was last seen to run, by workload.
	running map[string]map[string]replicaCount
}

type generation struct {
	uid    types.UID
	number int64
}

type replicaCount struct{ asked, ready int32 }

func newReplicaAudit(w *world, members []*soakMember, wanted map[string]int32) *replicaAudit {
	return &replicaAudit{
		world: w, members: members, changed: map[generation]time.Time{}, claims: map[string]map[string]types.UID{},
		wanted: wanted, least: map[string]int32{}, resized: map[string]bool{},
	}
}

// expect must be called before a total changes.
func (a *replicaAudit) expect(workload string, total int32) {
	a.lock.Lock()
	defer a.lock.Unlock()
	a.least[workload] = min(a.least[workload], total)
	if a.resized[workload] && total < a.wanted[workload] {
		// Scaling down is no move. It may take ready replicas, and leave those that are still starting.
		a.least[workload] = 0
	}
	a.wanted[workload] = total
	a.resized[workload] = true
}

// markRest has every wanted replica count as one that must stay ready.
func (a *replicaAudit) markRest() {
	a.lock.Lock()
	defer a.lock.Unlock()
	a.least = maps.Clone(a.wanted)
	clear(a.resized)
}

// run works until the world ends.
func (a *replicaAudit) run() {
	for a.ctx.Err() == nil {
		running := map[string]map[string]replicaCount{}
		var starting []func()
		for _, m := range a.members {
			counts, start := a.readWorkloads(m)
			running[m.name] = counts
			starting = append(starting, start...)
			a.auditClaims(m)
		}
		a.auditReady(running)
		for _, start := range starting {
			start()
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// readWorkloads also returns a write of the status for each workload that is due to become ready.
func (a *replicaAudit) readWorkloads(m *soakMember) (counts map[string]replicaCount, writes []func()) {
	var deployments appsv1.DeploymentList
	var sets appsv1.StatefulSetList
	a.must(errors.Join(m.cluster.Client.List(a.ctx, &deployments), m.cluster.Client.List(a.ctx, &sets)))

	counts = map[string]replicaCount{}
	add := func(object client.Object, asked, ready int32, observed int64) {
		counts[object.GetName()] = replicaCount{asked: asked, ready: min(asked, ready)}
		if observed != object.GetGeneration() && a.hasStarted(object) {
			writes = append(writes, func() { a.writeStatus(m, object) })
		}
	}
	for _, d := range deployments.Items {
		n := *d.Spec.Replicas
		add(&d, n, d.Status.ReadyReplicas, d.Status.ObservedGeneration)
		d.Status = appsv1.DeploymentStatus{
			ObservedGeneration: d.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
			Conditions: []appsv1.DeploymentCondition{
				{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue},
				{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"},
			},
		}
	}
	for _, s := range sets.Items {
		n := *s.Spec.Replicas
		add(&s, n, s.Status.ReadyReplicas, s.Status.ObservedGeneration)
		s.Status = appsv1.StatefulSetStatus{
			ObservedGeneration: s.Generation, Replicas: n, CurrentReplicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
		}
	}
	return counts, writes
}

func (a *replicaAudit) hasStarted(workload client.Object) bool {
	key := generation{workload.GetUID(), workload.GetGeneration()}
	if a.changed[key].IsZero() {
		a.changed[key] = time.Now()
	}
	return time.Since(a.changed[key]) >= startupTime
}

// writeStatus leaves an object that has changed meanwhile to the next round.
func (a *replicaAudit) writeStatus(m *soakMember, object client.Object) {
	if err := m.cluster.Client.Status().Update(a.ctx, object); !apierrors.IsConflict(err) {
		a.must(client.IgnoreNotFound(err))
	}
}

// auditClaims binds new claims, and fails if an old one has been deleted.
func (a *replicaAudit) auditClaims(m *soakMember) {
	var claims corev1.PersistentVolumeClaimList
	if err := m.cluster.Client.List(a.ctx, &claims); err != nil {
		a.must(err)
		return
	}
	live := map[string]types.UID{}
	for _, claim := range claims.Items {
		if claim.DeletionTimestamp == nil {
			live[claim.Name] = claim.UID
		}
		if claim.Status.Phase != corev1.ClaimBound {
			claim.Status.Phase = corev1.ClaimBound
			a.writeStatus(m, &claim)
		}
	}
	for name, uid := range a.claims[m.name] {
		if live[name] != uid {
			a.failf("the claim %s on %s has been deleted", name, m.name)
		}
	}
	a.claims[m.name] = live
}

// auditReady fails if old replicas have gone before the new ones were ready. Those of a member that is cut off still run.
func (a *replicaAudit) auditReady(running map[string]map[string]replicaCount) {
	a.lock.Lock()
	defer a.lock.Unlock()
	if a.ctx.Err() != nil {
		return
	}
	for _, m := range a.members {
		if !maps.Equal(running[m.name], a.running[m.name]) {
			a.note("  %s has {asked ready} %v", m.name, running[m.name])
		}
	}
	a.running = running
	for workload, least := range a.least {
		var ready int32
		for _, counts := range running {
			ready += counts[workload].ready
		}
		if ready < least {
			a.failf("%s has only %d ready replicas, and had to keep %d: %v", workload, ready, least, running)
		}
	}
}

// checkTotals returns an error until the members in contact run exactly each total, and the drained ones nothing.
func (a *replicaAudit) checkTotals() error {
	a.lock.Lock()
	defer a.lock.Unlock()
	for workload, wanted := range a.wanted {
		var total replicaCount
		for _, m := range a.members {
			if m.outage != nil {
				continue
			}
			count := a.running[m.name][workload]
			if m.drained && count.asked > 0 {
				return fmt.Errorf("%s is drained, and still runs %s", m.name, workload)
			}
			total.asked += count.asked
			total.ready += count.ready
		}
		if total != (replicaCount{asked: wanted, ready: wanted}) {
			return fmt.Errorf("the members in contact have %+v of %s, and not %d: %v", total, workload, wanted, a.running)
		}
	}
	return nil
}
