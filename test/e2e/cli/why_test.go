package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/tplsync/tplsync/internal/testing/testsource"
)

func TestWhyNamesTheHostTheFileAndTheEditor(t *testing.T) {
	s := newShell(t)
	s.write("app/a.yaml", configMap("a", "1"), configMap("b", "1"))
	s.write("app/more/kustomization.yaml", "{resources: [c.yaml], namePrefix: my-}")
	s.write("app/more/c.yaml", configMap("c", "1"))
	s.run(0, "apply web -R -f app")
	s.fed(configMap("a", "1")).run(0, "apply other -f -")
	s.kubectl("label configmap a team=blue")
	s.run(0, "why cm/a").says("host "+s.namespace+"/web of the command line", "Claimed by: host "+s.namespace+"/other", "a.yaml", "Written by: kubectl-label")
	s.run(0, "why configmaps my-c").says("more/c.yaml")

	viewer := s.cluster.ServiceAccount(t, s.namespace, "viewer", rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"get"}})
	s.through(viewer.Kubeconfig).run(0, "why cm/a").says("host "+s.namespace+"/web", "the file is not known", "forbidden")

	t.Log("a move to another file writes no object")
	before := s.configMaps(version)
	s.write("app/a.yaml", configMap("a", "1"))
	s.write("app/b.yaml", configMap("b", "1"))
	s.run(0, "apply web -R -f app")
	wantEqual(t, s.configMaps(version), before)
	var answer struct{ File string }
	s.run(0, "why ConfigMap/b -o json").decode(&answer)
	wantEqual(t, answer.File, "b.yaml")

	t.Log("an apply from another directory does not even write the record")
	records := func() string { return s.kubectl("get secrets -o jsonpath={.items[*].metadata.resourceVersion}") }
	recorded := records()
	s.run(0, "apply web -R -f "+filepath.Join(s.dir, "app"))
	wantEqual(t, records(), recorded)

	t.Log("the host may become a chart")
	s.must(os.RemoveAll(filepath.Join(s.dir, "app")))
	for name, text := range testsource.Chart("shop", "1.0.0", map[string]string{"b.yaml": configMap("b", "1")}) {
		s.write("app/"+name, text)
	}
	s.run(0, "apply web --chart ./app")
	s.run(0, "why cm/b").says("templates/b.yaml", "Release:")
}

func TestWhyFollowsControllersAndIgnoresCopiedMarks(t *testing.T) {
	s := newShell(t)
	s.write("web.yaml", "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 0, "+
		"selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: app}]}}}}")
	s.run(0, "apply web -f web.yaml")
	s.kubectl("create serviceaccount runner")
	marks := s.kubectl("get deployment web -o jsonpath={.metadata.annotations}")
	controlledBy := func(apiVersion, kind, name string) string {
		uid := s.kubectl("get " + kind + " " + name + " -o jsonpath={.metadata.uid}")
		return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: true}]", apiVersion, kind, name, uid)
	}
	create := func(format string, args ...any) {
		s.write("made.yaml", "---\n"+fmt.Sprintf(format, args...))
		s.kubectl("create -f " + filepath.Join(s.dir, "made.yaml"))
	}
	create("{apiVersion: v1, kind: ConfigMap, metadata: {name: middle, annotations: %s, %s}}", marks, controlledBy("apps/v1", "Deployment", "web"))
	create("{apiVersion: v1, kind: Pod, metadata: {name: web-1, %s}, spec: {serviceAccountName: runner, containers: [{name: app, image: app}]}}",
		controlledBy("v1", "ConfigMap", "middle"))
	create("{apiVersion: v1, kind: ConfigMap, metadata: {name: copy, annotations: %s}}", marks)

	s.run(0, "why po/web-1").says("/middle", "Controller: Deployment", "host "+s.namespace+"/web", "web.yaml")
	s.run(0, "why deployments.v1.apps/web").omits("Controller:")
	s.run(1, "why cm/copy").says("no Subscription or host manages it", "copied from another object")
	s.run(2, "why cm/missing").says("not found")
	s.run(2, "why nonsense/web").says(`no kind or resource "nonsense"`)
	s.run(2, "why web").says("KIND/NAME")
}
