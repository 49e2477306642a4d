package engine_test

import (
	"testing"

	"github.com/tplsync/tplsync/pkg/extension"
	"github.com/tplsync/tplsync/pkg/report"
)

func TestExactModeRemovesWhatOthersAdd(t *testing.T) {
	e := newEnv(t)
	e.sync(configMap("exact", exact), configMap("plain"), deployment("web", exact))
	e.editAs("some-controller", "ConfigMap/plain", "data: {added: x}")
	for _, manager := range []string{editor, "some-controller"} {
		e.editAs(manager, "ConfigMap/exact", "data: {added: x}")
		e.awaitField("ConfigMap/exact", ".data", `{"key":"1"}`)
	}
	e.edit("Deployment/web", "[{op: add, path: /spec/template/spec/containers/-, value: {name: debug, image: debug}}]")
	e.awaitField("Deployment/web", ".spec.template.spec.containers[*].name", "app")
	e.wantQuiet()
	e.wantField("ConfigMap/plain", ".data.added", "x")
}

func TestCreateOnlyMode(t *testing.T) {
	e := newEnv(t)
	once := annotated(extension.AnnotationMode, "create-only")
	e.sync(configMap("a", once)).only(1, report.Created)
	e.wantNoWrites(func() { e.edit("ConfigMap/a", value("edited")) })
	e.sync(configMap("a", once, value("2"))).only(1, report.Unchanged).noDrift()
	e.wantField("ConfigMap/a", key, "edited")

	e.remove("ConfigMap/a")
	e.awaitField("ConfigMap/a", key, "2")
	e.sync(configMap("a", value("3"))).only(1, report.Updated)
	e.sync(configMap("a", once, value("3")))
	e.purge().only(1, report.Pruned)
}

func TestIgnoredPathsAreSetAtCreationAndThenLeftAlone(t *testing.T) {
	e := newEnv(t)
	const ref, images = "Deployment/web", ".spec.template.spec.containers[*].image"
	ignore := annotated(extension.AnnotationIgnore, `.spec.template.spec.containers[name=app].image, .metadata.labels["a.b/c"]`+"\n.spec.minReadySeconds")
	web := func(tag string, patches ...string) object {
		pod := "spec: {minReadySeconds: " + tag + ", template: {spec: {containers: [{name: side, image: 'side:" + tag + "'}, {name: app, image: 'app:" + tag + "'}]}}}"
		return deployment("web", append(patches, ignore, pod, labelled("a.b/c", tag))...)
	}
	e.sync(web("1"))
	e.wantField(ref, images, "side:1 app:1")
	e.wantField(ref, label("a.b/c"), "1")

	e.wantNoWrites(func() {
		e.edit(ref, "[{op: replace, path: /spec/template/spec/containers/1/image, value: 'app:edited'}]")
		e.edit(ref, "metadata: {labels: {a.b/c: null}}")
	})
	e.sync(web("2", exact)).want(ref, report.Updated).noDrift()
	e.wantField(ref, images, "side:2 app:edited")
	e.wantField(ref, label("a.b/c"), "")
	e.wantField(ref, ".spec.minReadySeconds", "1")

	e.edit(ref, "[{op: replace, path: /spec/template/spec/containers/0/image, value: 'side:edited'}]")
	e.awaitField(ref, images, "side:2 app:edited")
	e.remove(ref)
	e.awaitField(ref, images, "side:2 app:2")
}

func TestAnAnnotationThatMakesNoSenseFailsItsObject(t *testing.T) {
	e := newEnv(t)
	e.sync(configMap("a"))
	untouched := e.pin(version, "ConfigMap/a")
	for name, text := range map[string]string{
		extension.AnnotationMode: "exactly", extension.AnnotationAdopt: "yes please", extension.AnnotationRecreate: "sure",
		extension.AnnotationDeletionPolicy: "Keep", extension.AnnotationIgnore: ".data[", extension.AnnotationWave: "first",
	} {
		e.try(configMap("a", annotated(name, text)), configMap("b")).lasting().count(report.Failed, 1).
			want("ConfigMap/a", report.Failed, report.ReasonInvalid).says("ConfigMap/a", name)
	}
	untouched()
}
