package service

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/testing/apiproxy"
	"github.com/tplsync/tplsync/internal/testing/testcluster"
	"github.com/tplsync/tplsync/internal/testing/testsops"
	"github.com/tplsync/tplsync/internal/testing/testsource"
)

// invalidLabel is a patch whose result the API server refuses, with a message that quotes the value.
func invalidLabel(name, value string) string {
	return fmt.Sprintf(`patches: [{target: {name: %s}, patch: 'metadata: {labels: {bad: "%s!"}}'}]`, name, value)
}

// awaitReads waits until the manager has read a Secret some more times, as the account, and returns its writes meanwhile.
func (n *tenant) awaitReads(secret string, count int) apiproxy.Requests {
	n.t.Helper()
	isRead := apiproxy.Like(apiproxy.Request{Resource: "secrets", Name: secret, As: n.user.Name})
	before := len(n.requests())
	n.eventually(func() error { return equal("read", len(n.requests()[before:].Where(isRead)) >= count, true) })
	return n.requests()[before:].Writes()
}

func TestVariablesFollowTheirObjectsAtEachInterval(t *testing.T) {
	n := newTenant(t)
	child := subscription("child", inline(configMap("child", "$${OWN} ${A}"))+", variables: {OWN: its own}")
	n.subscribe("shop", "interval: 1s", inline(configMap(`"${NAME}"`, "${A} ${B} ${C} ${D:=default}"), child),
		"variables: {C: spec, NAME: named}",
		"variablesFrom: [{kind: Secret, name: first}, {kind: Secret, name: second}, {kind: ConfigMap, name: late, optional: true}]")
	n.await("shop", v1alpha1.ReasonReadFailed, "variablesFrom", `"first" not found`)
	n.credentials("first", map[string][]byte{"A": []byte("first\n"), "B": []byte("first"), "C": []byte("first")})
	n.storeValues("second", "not-a-name", secretValue)
	n.await("shop", v1alpha1.ReasonSubstitutionFailed, "Secret second", `"not-a-name" is no valid name`)
	n.credentials("second", map[string][]byte{"B": []byte("second"), "C": []byte("second")})
	n.settled("shop")
	n.holds(files{"named": "first second spec default", "child": "its own first"})

	must(t, equal("writes while nothing changes", n.awaitReads("second", 2).String(), ""))

	n.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: late}, data: {D: late}}`)
	n.reaches(files{"named": "first second spec late", "child": "its own first", "late": ""})
}

func TestVariablesReachCopiesOfLiveObjects(t *testing.T) {
	n := newTenant(t)
	other, target := n.neighbour()
	n.apply(configMap("copied", "${A}"))
	n.storeValues("private", "A", "one")
	n.subscribe("copy", "interval: 1s", target, "source: {objects: [{apiVersion: v1, kind: ConfigMap, name: copied}]}", "variablesFrom: [{kind: Secret, name: private}]")
	other.reaches(files{"copied": "one"})
	n.storeValues("private", "A", "two")
	other.reaches(files{"copied": "two"})
}

func TestAChartIsDecryptedKustomizedAndSubstitutedWithoutAnUpgrade(t *testing.T) {
	n := newTenant(t)
	key := testsops.NewKey(t)
	repository := newChartRepository(t, files{
		"a.yaml":    manifest("a", "{{ .Values.password }} ${A} {{ .Release.Revision }}"),
		"hook.yaml": configMap("hook", "${A}", "annotations: {helm.sh/hook: pre-install}"),
	})
	repository.change(files{
		"secrets.yaml":             key.Encrypt(t, "secrets.yaml", "password: "+secretValue),
		"extra/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [extra.yaml]\n",
		"extra/extra.yaml":         manifest("extra", "${A}"),
	})
	spec := []string{repository.source(), "valuesFiles: [../secrets.yaml]", "kustomize: {namePrefix: x-, components: [../extra]}"}
	n.subscribe("shop", spec...)
	n.await("shop", v1alpha1.ReasonDecryptionFailed, "secrets.yaml is encrypted with SOPS", "spec.decryption")

	spec = append(spec, "decryption: {"+n.credentials("keys", map[string][]byte{"a.agekey": []byte(key.Private)})+"}")
	n.subscribe("shop", append(spec, "variables: {A: one}")...)
	n.ready("shop")
	n.holds(files{"x-a": secretValue + " one 1", "x-hook": "one", "x-extra": "one"})

	n.subscribe("shop", append(spec, "variables: {A: two}")...)
	n.ready("shop")
	n.holds(files{"x-a": secretValue + " two 1", "x-hook": "one", "x-extra": "two"})

	n.subscribe("shop", append(spec, "variables: {A: two}", invalidLabel("a", secretValue))...)
	n.await("shop", v1alpha1.ReasonApplyFailed, `"***!"`)
}

func TestOneSubscriptionDoesNotGetAnothersPlainText(t *testing.T) {
	n := newTenant(t)
	key := testsops.NewKey(t)
	repository := testsource.NewGit(t, testsource.Options{})
	repository.Commit(files{"a.yaml": key.Encrypt(t, "a.yaml", manifest("a", secretValue), "--encrypted-regex", "^data$")})
	right := n.credentials("right", map[string][]byte{"a.agekey": []byte(key.Private)})
	wrong := n.credentials("wrong", map[string][]byte{"a.agekey": []byte(testsops.NewKey(t).Private)})
	n.subscribe("right", git(repository.URL), "decryption: {"+right+"}")
	n.ready("right")
	n.subscribe("wrong", git(repository.URL), "decryption: {"+wrong+"}")
	n.subscribe("none", git(repository.URL))
	n.await("wrong", v1alpha1.ReasonDecryptionFailed, "a.yaml")
	n.await("none", v1alpha1.ReasonDecryptionFailed, "a.yaml", "no decryption is set")
}

// await fails the test if a status shows secretValue, and so does the manager's log.
func TestAMissingVariableAndAWrongKeyKeepTheLastRevisionAcrossARestart(t *testing.T) {
	n := sharedService(t).tenant(t, testcluster.Everything)
	oldKey, newKey := testsops.NewKey(t), testsops.NewKey(t)
	encrypted := func(key testsops.Key, name, text string) string {
		return key.Encrypt(t, "a.yaml", manifest(name, text), "--encrypted-regex", "^data$")
	}
	repository := testsource.NewGit(t, testsource.Options{})
	repository.Commit(files{"plain/a.yaml": manifest("a", "${A}"), "sealed/b.yaml": encrypted(oldKey, "b", "one")})
	n.storeValues("private", "A", secretValue)
	variables := "variablesFrom: [{kind: Secret, name: private}]"
	decryption := "decryption: {" + n.credentials("keys", map[string][]byte{"a.agekey": []byte(oldKey.Private)}) + "}"
	inlineObject, err := n.parse(encrypted(newKey, "c", "inline")).MarshalJSON()
	must(t, err)

	n.subscribe("plain", git(repository.URL, "path: plain"), variables)
	n.subscribe("sealed", git(repository.URL, "path: sealed"), decryption)
	n.subscribe("inline", "interval: 1s", inline(string(inlineObject)), decryption)
	n.subscribe("refused", inline(configMap("refused", "1")), variables, invalidLabel("refused", "${A}"))
	good := n.ready("plain").Status.AppliedRevision
	n.ready("sealed")
	n.await("refused", v1alpha1.ReasonApplyFailed, `"***!"`)

	repository.Commit(files{"plain/a.yaml": manifest("a", "${B}"), "sealed/b.yaml": encrypted(newKey, "b", "two")})
	failAndHeal := func() {
		t.Helper()
		plain := n.await("plain", v1alpha1.ReasonSubstitutionFailed, "B (in ConfigMap a)")
		sealed := n.await("sealed", v1alpha1.ReasonDecryptionFailed, "b.yaml")
		n.await("inline", v1alpha1.ReasonDecryptionFailed, "ConfigMap")
		must(t, equal("the applied revisions", plain.Status.AppliedRevision+sealed.Status.AppliedRevision, good+good))
		n.heals("a", files{"a": secretValue, "b": "one"})
		n.heals("b", files{"a": secretValue, "b": "one"})
	}
	failAndHeal()

	n.stopManager()
	// Now only the record knows the value, and only the next manager can write a status.
	n.credentials("private", nil)
	must(t, n.Client.Status().Update(t.Context(), withoutStatus(n.get("refused"))))
	n.manager = n.start(t)
	failAndHeal()
	n.eventually(func() error { return containsAll(toYAML(n.get("refused").Status.Failures), "***!") })
	n.await("refused", v1alpha1.ReasonSubstitutionFailed)

	n.storeValues("private", "B", "new")
	n.credentials("keys", map[string][]byte{"a.agekey": []byte(oldKey.Private), "b.agekey": []byte(newKey.Private)})
	n.reaches(files{"a": "new", "b": "two", "c": "inline"})
	n.gone("refused", &corev1.ConfigMap{})
}

func withoutStatus(sub *v1alpha1.Subscription) *v1alpha1.Subscription {
	sub.Status = v1alpha1.SubscriptionStatus{}
	return sub
}
