package schedule

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/compress"
	"github.com/tplsync/tplsync/internal/fleet/share"
)

var (
	weighted   = Policy{Divide: v1alpha1.DivideWeighted}
	byCapacity = Policy{Divide: v1alpha1.DivideCapacity}
)

// newFacts has the ready members a, b, c and so on. Each has its number as its weight, and as its room in cores.
func newFacts(policy Policy, sizes ...int32) Facts {
	facts := Facts{Seed: "shop/web", Policy: policy}
	for i, size := range sizes {
		m := Member{Name: string(rune('a' + i)), State: Ready, Matches: true, Room: &Room{MilliCPU: 1000 * int64(size), Pods: 1000}}
		if policy.Divide == v1alpha1.DivideWeighted {
			m.Weight = size
		}
		facts.Members = append(facts.Members, m)
	}
	return facts
}

// workloads returns one for each total. A replica needs one core.
func workloads(totals ...int32) []share.Workload {
	var all []share.Workload
	for i, total := range totals {
		all = append(all, share.Workload{Name: share.Name{Kind: "Deployment", Namespace: "shop", Name: fmt.Sprint("w", i)}, Total: total, Requests: share.Requests{MilliCPU: 1000}})
	}
	return all
}

// decide does as the placer does.
func decide(current Schedule, facts Facts, totals ...int32) (Schedule, error) {
	next, updateErr := Update(current, facts, workloads(totals...))
	next.Earlier = nil // Every member has the newest revision at once.
	next, evictErr := Evict(next, facts)
	return next, errors.Join(updateErr, evictErr)
}

// describe reads like "a=4 b=2".
func describe(s Schedule) string {
	var parts []string
	for _, member := range s.Members {
		for _, w := range s.Workloads {
			member += fmt.Sprint("=", w.Shares[member[:1]])
		}
		parts = append(parts, member)
	}
	return strings.Join(parts, " ")
}

func TestDivision(t *testing.T) {
	type step struct {
		edit  func(*Facts)
		total int32
		// want is the shares, and then the reason of a new move or a part of the error.
		want, says string
	}
	state := func(member int, state State) func(*Facts) { return func(f *Facts) { f.Members[member].State = state } }
	rebalance := func(f *Facts) { f.Rebalance += "x" }
	cases := []struct {
		name  string
		facts Facts
		steps []step
	}{
		{"Webster's method", newFacts(weighted, 53, 24, 23), []step{{nil, 7, "a=3 b=2 c=2", ""}, {nil, 8, "a=4 b=2 c=2", ""}, {nil, 1, "a=1 b=0 c=0", ""}}},
		{"a failover, a return and a rebalance", newFacts(weighted, 2, 1, 1), []step{
			{nil, 8, "a=4 b=2 c=2", ""},
			{state(0, Unreachable), 8, "a=4 b=2 c=2", ""},
			{state(0, Lost), 8, "a=0 b=4 c=4", v1alpha1.ReasonFailover},
			{state(0, Ready), 8, "a=0 b=4 c=4", ""},
			{state(0, Lost), 8, "a=0 b=4 c=4", ""},
			{state(0, Ready), 9, "a=1 b=4 c=4", ""},
			{rebalance, 8, "a=4 b=2 c=2", v1alpha1.ReasonRebalanced},
		}},
		{"a weight of 0 stands by", newFacts(weighted, 1, 0, 0), []step{{nil, 4, "a=4 b=0 c=0", ""}, {state(0, Draining), 4, "a=0 b=2 c=2", v1alpha1.ReasonDrained}}},
		{"a cordon", newFacts(weighted, 1, 1), []step{
			{nil, 4, "a=2 b=2", ""},
			{state(0, Cordoned), 8, "a=2 b=6", ""},
			{rebalance, 8, "a=2 b=6", ""},
			{state(1, Cordoned), 9, "a=2 b=6", "no member can take 1 replica"},
			{state(0, Draining), 8, "a=2 b=6", "a is being drained, but its share cannot move"},
		}},
		{"a new member counts once it is reachable", newFacts(weighted, 1), []step{
			{nil, 4, "a=4", ""},
			{func(f *Facts) {
				f.Members = append(f.Members, Member{Name: "b", State: Unreachable, Matches: true, Weight: 1})
			}, 4, "a=4 b=0", ""},
			{state(1, Ready), 4, "a=2 b=2", v1alpha1.ReasonPlacementChanged},
		}},
		{"by capacity", newFacts(byCapacity, 6, 3, 0), []step{
			{nil, 10, "", "needs room for 10 more replicas, but there is room for only 9 on the 3 members"},
			{nil, 6, "a=4 b=2 c=0", ""},
			{func(f *Facts) { f.Members = newFacts(byCapacity, 0, 0, 3).Members }, 6, "a=4 b=2 c=0", ""},
			{state(0, Lost), 6, "a=4 b=2 c=0", "a is unreachable, but its share cannot move"},
			{nil, 5, "a=0 b=2 c=3", v1alpha1.ReasonFailover},
		}},
		{"the roomiest are chosen", newFacts(Policy{Count: 2, Divide: v1alpha1.DivideCapacity}, 1, 8, 4), []step{{nil, 6, "b=4 c=2", ""}}},
		{"a replacement takes the lost share", newFacts(Policy{Count: 2, Divide: v1alpha1.DivideWeighted}, 2, 2, 1), []step{
			{nil, 6, "a=3 b=3", ""},
			{state(0, Lost), 6, "b=4 c=2", v1alpha1.ReasonFailover},
			{state(0, Ready), 6, "b=4 c=2", ""},
		}},
	}
	for _, c := range cases {
		var current Schedule
		for i, step := range c.steps {
			if step.edit != nil {
				step.edit(&c.facts)
			}
			next, err := decide(current, c.facts, step.total)
			says := ""
			if err != nil {
				says = err.Error()
			} else if next.Move.Number != current.Move.Number {
				says = next.Move.Reason
			}
			if describe(next) != step.want || !strings.Contains(says, step.says) || (says == "") != (step.says == "") {
				t.Errorf("%s, step %d: got %q and %q, want %q and %q", c.name, i+1, describe(next), says, step.want, step.says)
			}
			current = next
		}
	}
}

func TestSubscriptionsPreferDifferentMembers(t *testing.T) {
	chosen := map[string]int{}
	for i := range 300 {
		facts := newFacts(Policy{Count: 1}, 1, 1, 1)
		facts.Seed = fmt.Sprint("shop/", i)
		s, _ := decide(Schedule{}, facts)
		chosen[describe(s)]++
	}
	if min(chosen["a"], chosen["b"], chosen["c"]) < 70 {
		t.Errorf("got %v", chosen)
	}
}

func TestASpreadIsEvenAndTakesAnUnlabelledMemberLast(t *testing.T) {
	facts := newFacts(Policy{SpreadBy: "zone"}, 1, 1, 1, 1, 1, 1, 1)
	for i, zone := range []string{"x", "x", "x", "y", "y", "z", ""} {
		facts.Members[i].Domain = zone
	}
	var current Schedule
	for _, c := range []struct {
		count int32
		want  string
	}{{3, "xyz"}, {5, "xxyyz"}, {6, "xxxyyz"}, {9, "xxxyyz-"}, {3, "xyz"}} {
		facts.Policy.Count = c.count
		next, _ := decide(current, facts)
		zones := ""
		for _, name := range next.Members {
			zones += (facts.member(name).Domain + "-")[:1]
		}
		if zones != c.want || next.Move.Number != 0 {
			t.Errorf("count %d: got %s and the move %v, want %s", c.count, zones, next.Move, c.want)
		}
		current = next
	}
}

func TestTheDeliveriesGiveALostScheduleBack(t *testing.T) {
	facts := newFacts(Policy{Count: 2, Divide: v1alpha1.DivideWeighted}, 3, 1, 1)
	uneven := Schedule{Members: []string{"b", "c"}, Policy: facts.Policy, Workloads: []Workload{{Workload: workloads(5)[0], Shares: map[string]int32{"b": 5}}}}
	deliveries := map[string]v1alpha1.DeliverySpec{
		"a": {Share: &v1alpha1.Share{Vacate: true}},
		"b": {Share: uneven.ShareOf("b", nil)},
		"c": {Share: uneven.ShareOf("c", nil)},
	}
	got, err := decide(FromDeliveries(deliveries, facts), facts, 5)
	if err != nil || describe(got) != "b=5 c=0" {
		t.Errorf("got %s and %v", describe(got), err)
	}
}

func TestTheStoredForm(t *testing.T) {
	const stored = `{"version":1,"members":["a","b"],"lost":["a"],` +
		`"workloads":[{"kind":"Deployment","namespace":"shop","name":"w0","total":2,"requests":{"milliCPU":1000},"shares":{"b":2}}],` +
		`"move":{"number":1,"time":null,"reason":"Failover","message":"from a to b, because a was unreachable","from":["a"],"to":["b"],"urgent":true},` +
		`"policy":{"divide":"Weighted"},"weights":{"a":1,"b":1}}`
	facts := newFacts(weighted, 1, 1)
	s, _ := decide(Schedule{}, facts, 2)
	facts.Members[0].State = Lost
	s, _ = decide(s, facts, 2)
	if string(s.json()) != stored {
		t.Errorf("stored as %s", s.json())
	}

	secret := s.Secret("tplsync-system", types.NamespacedName{Namespace: "shop", Name: "web"})
	if read, err := FromSecret(secret); err != nil || !read.Equal(s) || !slices.Equal(read.Lost, []string{"a"}) {
		t.Errorf("read as %+v, %v", read, err)
	}
	for text, want := range map[string]error{`{"version":2,"members":7}`: ErrNewer, `{}`: ErrDamaged, `{"version":1,"members":7}`: ErrDamaged} {
		secret.Data[dataKey] = compress.Compress([]byte(text))
		if _, err := FromSecret(secret); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", text, err, want)
		}
	}
}

func TestAMoveDuringARolloutKeepsEachRevisionsTotal(t *testing.T) {
	facts := newFacts(weighted, 1, 1, 1)
	s, _ := decide(Schedule{}, facts, 30)
	sent := map[string]*v1alpha1.Share{"b": s.ShareOf("b", nil), "c": s.ShareOf("c", nil)}
	s, _ = Update(s, facts, workloads(3))
	sent["a"] = s.ShareOf("a", nil)
	step := func(want string) {
		t.Helper()
		s, _ = Evict(s, facts)
		s = Advance(s, func(member string) Sent { return Sent{Share: sent[member], Healthy: true} })
		for member := range sent {
			sent[member] = s.Resized(member, sent[member])
		}
		if got := fmt.Sprint(sent["b"].Workloads[0].Replicas, sent["c"].Workloads[0].Replicas, len(s.Earlier)); got != want {
			t.Errorf("b, c and the earlier workloads: got %s, want %s", got, want)
		}
	}
	step("10 10 1")
	facts.Members[1].State = Draining
	step("10 15 1")
	step("0 15 1")
	sent["b"], sent["c"] = s.ShareOf("b", nil), s.ShareOf("c", nil)
	step(fmt.Sprint(0, s.Workloads[0].Shares["c"], 0))
}

func TestASmallerCountKeepsAReachableMember(t *testing.T) {
	for reachable := range 3 {
		facts := newFacts(Policy{Count: 3}, 1, 1, 1, 1)
		current := Schedule{Members: []string{"a", "b", "c"}, Policy: facts.Policy}
		facts.Policy.Count = 1
		facts.Members[(reachable+1)%3].State = Unreachable
		facts.Members[(reachable+2)%3].State = Cordoned
		if next, _ := decide(current, facts); describe(next) != facts.Members[reachable].Name {
			t.Errorf("got %s, want %s", describe(next), facts.Members[reachable].Name)
		}
	}
}

func TestAnEvictionIgnoresEditsThatWait(t *testing.T) {
	var clusters []*v1alpha1.MemberCluster
	for name, env := range []string{"prod", "prod", "test"} {
		cluster := &v1alpha1.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(name), Labels: map[string]string{"env": env}}}
		cluster.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReachable, Status: metav1.ConditionTrue}}
		clusters = append(clusters, cluster)
	}
	factsFor := func(env string) Facts {
		placement := &v1alpha1.Placement{Count: 1, ClusterSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"env": env}}}
		return FactsOf(&v1alpha1.Subscription{Spec: v1alpha1.SubscriptionSpec{Placement: placement}}, clusters, epoch)
	}
	clusters[1].Spec.Unschedulable = true
	current, _ := decide(Schedule{}, factsFor("prod"))
	clusters[0].Spec.Drain = true
	clusters[1].Spec.Unschedulable = false
	if next, err := Evict(current, factsFor("test").WithoutEdits(current)); err != nil || describe(next) != "1" || !next.Move.Urgent {
		t.Errorf("got %+v and %v", next, err)
	}
}
