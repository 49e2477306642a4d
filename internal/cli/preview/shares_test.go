package preview

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestSharesBetweenTwoRevisions(t *testing.T) {
	web := func(replicas int) string {
		return fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: %d}}", replicas)
	}
	placed := func(fields string, more ...string) string {
		return subscription("shop", append(more, "placement: {clusterSelector: {matchLabels: {env: prod}}, "+fields+"}")...)
	}
	const (
		weighted   = "replicas: {divide: Weighted, weights: [{clusterSelector: {}, weight: 1}, {clusterSelector: {matchLabels: {size: large}}, weight: 3}]}"
		autoscaler = "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: a}, spec: {scaleTargetRef: {kind: Deployment, name: web}}}"
	)
	members := member("berlin", "env: prod, size: large, zone: a") + member("oslo", "env: prod")
	withoutOslo := strings.Replace(members, "env: prod}", "env: test}", 1)

	for _, c := range []struct {
		name, before string
		noMembers    bool
		edits        files
		want, says   []string
	}{
		{name: "nothing changes", before: placed(weighted), edits: files{"README": "new"}, says: []string{"present shares, contact and cordons are not known"}},
		{
			name: "one more replica", before: placed(weighted), edits: files{"shop/web.yaml": web(9)},
			want: []string{"shop on berlin: updated web", "shop on berlin: created hook pre-apply", "shop on oslo: created hook pre-apply"},
			says: []string{"-  replicas: 6\n+  replicas: 7"},
		},
		{
			name: "other weights run no hook", before: placed(weighted), edits: files{"root/shop.yaml": placed("replicas: {divide: Weighted}")},
			want: []string{"root: updated shop", "shop on berlin: updated web", "shop on oslo: updated web"},
			says: []string{"-  replicas: 2\n+  replicas: 4", "a share moves from berlin to oslo"},
		},
		{
			name: "a first count", before: placed(""), edits: files{"root/shop.yaml": placed("count: 1, spreadBy: zone")},
			want: []string{"root: updated shop", "shop on oslo: pruned web"}, says: []string{"a move deletes no claim"},
		},
		{
			name: "only the chosen member changes", before: placed("count: 1, spreadBy: zone"), edits: files{"shop/web.yaml": web(9)},
			want: []string{"shop on berlin: updated web", "shop on berlin: created hook pre-apply"}, says: []string{"+  replicas: 9"},
		},
		{
			name: "a member no longer matches", before: placed(weighted), edits: files{"root/members.yaml": withoutOslo},
			want: []string{"root: updated oslo", "shop on berlin: updated web", "shop on oslo: released data", "shop on oslo: pruned web"},
			says: []string{"+  replicas: 8"},
		},
		{
			name: "a member releases its share", before: placed(weighted, "deletionPolicy: Release"), edits: files{"root/members.yaml": withoutOslo},
			want: []string{"root: updated oslo", "shop on berlin: updated web", "shop on oslo: released data", "shop on oslo: released web"},
			says: []string{"scaled to 0"},
		},
		{
			name: "an autoscaler", before: placed(weighted), edits: files{"shop/auto.yaml": autoscaler},
			want: []string{"default/shop fails"}, says: []string{"would scale it on each member"},
		},
		{
			name: "an autoscaler, with no member known", before: placed(weighted), noMembers: true, edits: files{"shop/auto.yaml": autoscaler},
			want: []string{"default/shop fails"},
		},
		{name: "no member is known", before: placed(weighted), noMembers: true, edits: files{"README": "new"}, says: []string{"shown as their totals"}},
		{name: "room", before: placed("replicas: {divide: Capacity}"), edits: files{"README": "new"}, says: []string{"room is not known"}},
		{
			name: "a label that is used", before: placed("", "variables: {A: a}", `patches: [{target: {name: web}, patch: 'spec: {replicas: "${member_label_n:=1}"}'}]`),
			edits: files{"root/members.yaml": strings.Replace(members, "zone: a", `"n": "2"`, 1)},
			want:  []string{"root: updated berlin", "shop on berlin: updated web", "shop on berlin: created hook pre-apply"},
			says:  []string{"-  replicas: 1\n+  replicas: 2"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			base := files{
				"root.yaml": subscription("root"), "root/shop.yaml": c.before, "root/members.yaml": members,
				"shop/web.yaml": web(8), "shop/data.yaml": object("PersistentVolumeClaim", "data", ""), "shop/hook.yaml": annotated("hook", "tplsync.io/hook: pre-apply"),
			}
			if c.noMembers {
				delete(base, "root/members.yaml")
			}
			r, err := Run(t.Context(), Options{Namespace: "default", AllNamespaces: true, Dir: newCheckout(t, base, c.edits), Base: "main"})
			must(t, err)
			if diff := cmp.Diff(c.want, describe(r)); diff != "" {
				t.Errorf("(-want +got):\n%s\n%s", diff, r.Markdown())
			}
			encoded, err := json.Marshal(r)
			must(t, err)
			text := strings.ReplaceAll(string(encoded), `\n`, "\n")
			for _, part := range c.says {
				if !strings.Contains(text, part) {
					t.Errorf("%q is missing from:\n%s", part, text)
				}
			}
		})
	}
}
