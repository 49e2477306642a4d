package service

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/testing/testsource"
)

func TestAChildSubscriptionIsReplacedOnlyOnItsOwnAnnotation(t *testing.T) {
	n := newTenant(t)
	parent := func(annotations, more string) {
		child := fmt.Sprintf("{apiVersion: tplsync.io/v1alpha1, kind: Subscription, metadata: {name: child, annotations: {%s}}, spec: {%s, %s}}",
			annotations, inline(configMap("a", "1")), more)
		n.subscribe("parent", inline(child), "recreate: true")
	}
	identity := func() string { return fmt.Sprint(n.get("child").UID, read(n, "a", &corev1.ConfigMap{}).UID) }
	parent("tplsync.io/source-uid: first", "")
	n.ready("parent")
	before := identity()

	parent("tplsync.io/source-uid: second", "")
	n.ready("parent")
	must(t, equal("the UIDs after a new source-uid", identity(), before))

	const immutableChange = "placement: {cluster: nowhere}"
	parent("", immutableChange)
	n.await("parent", v1alpha1.ReasonApplyFailed, "tplsync.io/recreate")
	must(t, equal("the UIDs after an immutable change", identity(), before))

	parent(`tplsync.io/recreate: "true"`, immutableChange)
	n.reaches(files{})
	n.applied("parent")
}

func TestASubscriptionAmongItsOwnObjectsBecomesReady(t *testing.T) {
	n := newTenant(t)
	repository := testsource.NewGit(t, testsource.Options{})
	spec := git(repository.URL) + ", adopt: true"
	repository.Commit(files{"root.yaml": subscription("root", spec), "a.yaml": manifest("a", "1")})
	n.subscribe("root", spec)
	n.ready("root")
}
