package fleet

import (
	"encoding/json"
	"errors"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/status/summary"
)

// scheduling checks the two fields that the commands write.
func (m *member) scheduling(unschedulable, drain bool) error {
	cluster := m.cluster()
	return errors.Join(m.tenant.load(cluster), equal("unschedulable", cluster.Spec.Unschedulable, unschedulable), equal("drain", cluster.Spec.Drain, drain))
}

func TestMembersAreListedAndCordoned(t *testing.T) {
	n := newTenant(t)
	pushed, edge := n.push("a", shared.b), n.edge("b", shared.c)
	n.subscribe("shop", n.everywhere(), inline(configMap("a", "1")))
	n.subscribe("broken", on(edge), inline(configMap("b", "1", "namespace: kube-system")))
	pushed.reachable(true, "room:")
	edge.reachable(true, "room:", "agentVersion:")
	n.ready("shop")
	n.await("broken", v1alpha1.ReasonApplyFailed)

	all := "test=" + n.id
	must(t, says(n.tplsync(0, "members", "-l", all), pushed.name+" Push", edge.name+" Pull", "Pods 0/1", "Pods 1/2 "+n.namespace+"/broken (ApplyFailed)"))
	var listed struct{ Members []summary.Cluster }
	must(t, json.Unmarshal([]byte(n.tplsync(0, "members", edge.name, "-o", "json")), &listed))
	must(t, equal("the failing Subscription", listed.Members[0].Subscriptions.Failing[0].Name, "broken"))
	must(t, says(n.tplsync(0, "__complete", "drain", edge.name, n.id), pushed.name+" :4"))

	// The tenant may read nothing of the fleet at first, and then only the members.
	asTenant := func(code int, args ...string) string {
		return n.tplsync(code, append(args, "--kubeconfig", n.user.Kubeconfig)...)
	}
	must(t, says(asTenant(2, "members"), "tplsync-fleet-reader"))
	n.Grant(t, n.user, "", rbacv1.PolicyRule{Verbs: []string{"list"}, APIGroups: []string{"tplsync.io"}, Resources: []string{"memberclusters"}})
	must(t, says(asTenant(0, "members", "-l", all), "Pods ?", "may not list Deliveries"))
	must(t, says(asTenant(2, "cordon", "-l", all), "forbidden"))

	must(t, says(n.tplsync(2, "cordon", pushed.name, "misspelt"), "there is no member misspelt"))
	must(t, says(n.tplsync(0, "drain", edge.name, "--dry-run"), "(dry run)", "/broken stays: its placement.cluster names this member"))
	must(t, errors.Join(pushed.scheduling(false, false), edge.scheduling(false, false)))
	must(t, says(n.tplsync(0, "cordon", pushed.name), pushed.name+": cordoned"))
	must(t, pushed.scheduling(true, false))
	must(t, says(n.tplsync(0, "drain", "-l", all), "/shop stays: it runs on every member", pushed.name+": drained", edge.name+": drained"))
	must(t, errors.Join(pushed.scheduling(true, true), edge.scheduling(true, true), pushed.has(texts{"a": "1"})))
	must(t, says(n.tplsync(0, "uncordon", "-l", all, "-o", "json"), `"changed": true`, "tplsync rebalance"))
	must(t, errors.Join(pushed.scheduling(false, false), edge.scheduling(false, false)))
	must(t, says(n.tplsync(2, "rebalance", "shop"), "nothing to rebalance"))

	// A parent that sets the field would undo a cordon.
	n.Grant(t, n.user, "", rbacv1.PolicyRule{Verbs: []string{"*"}, APIGroups: []string{"tplsync.io"}, Resources: []string{"memberclusters"}})
	n.subscribe("parent", inline(`{apiVersion: tplsync.io/v1alpha1, kind: MemberCluster, metadata: {name: `+n.id+`-child, labels: {test: `+n.id+`}},
		spec: {mode: Pull, unschedulable: false}}`))
	n.appears(&v1alpha1.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: n.id + "-child"}})
	must(t, says(n.tplsync(2, "cordon", n.id+"-child"), "/parent would undo this at once: the manifest sets spec.unschedulable"))
	// The parent would create its child again, if that went first.
	n.remove(n.subscription("parent"))
	n.goes(n.subscription("parent"))
}
