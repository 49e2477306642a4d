package service

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

// Every request here is a dry run, so the manager never sees these addresses.
func TestTheServerRefusesABadSpec(t *testing.T) {
	n := newTenant(t)
	const url = "https://127.0.0.1/shop.git"
	good := inline(configMap("a", "1")) + ", "
	oci := func(url, more string) string { return `source: {oci: {url: "` + url + `", ` + more + "}}" }
	helm := func(url, chart string) string {
		return `source: {helm: {repository: "` + url + `", chart: "` + chart + `"}}`
	}
	valueAt := func(path string) string {
		return git(url) + ", valuesFrom: [{kind: Secret, name: a, targetPath: '" + path + "'}]"
	}
	window := func(fields string) string { return good + "windows: [{kind: Allow, " + fields + "}]" }

	rule := func(fields string) string { return good + "rules: [{target: {kind: Pod}, " + fields + "}]" }
	bucket := func(endpoint, more string) string {
		return `source: {bucket: {endpoint: "` + endpoint + `", bucket: shop, ` + more + "}}"
	}
	const foreignSecret = "secretRef: {name: a, namespace: other}"

	for spec, want := range map[string]string{
		"":           "spec.source: Required",
		"source: {}": "exactly one of inline",
		`source: {git: {url: "` + url + `"}, helm: {repository: "https://127.0.0.1", chart: a}}`: "exactly one of inline",
		inline(): "at least 1 items",
		inline("{apiVersion: v1, metadata: {name: a}}"):                "kind",
		inline("{apiVersion: v1, kind: ConfigMap}"):                    "needs metadata.name",
		git("file:///srv/shop.git"):                                    "must be https://",
		git("/srv/shop.git"):                                           "must be https://",
		git("ext::true"):                                               "must be https://",
		git("https://robot:token@127.0.0.1/shop.git"):                  "no credentials",
		git("ssh://git:password@127.0.0.1/shop.git"):                   "no credentials",
		git(url, "ref: {branch: main, tag: v1}"):                       "exactly one of branch",
		git(url, "ref: {commit: abc123}"):                              "ref.commit",
		git(url, "path: ../other"):                                     "must be relative",
		git(url, "path: a/../../b"):                                    "must be relative",
		git(url, "path: /etc"):                                         "must be relative",
		git(url, "secretRef: {name: other/access}"):                    "secretRef.name",
		oci("file:///srv/layout", ""):                                  "must be oci://",
		oci("oci://127.0.0.1/shop:v1", ""):                             "must be oci://",
		oci("oci://127.0.0.1/shop", "ref: {tag: v1, semver: 1.x}"):     "exactly one of tag",
		oci("oci://127.0.0.1/shop", "ref: {digest: abc}"):              "ref.digest",
		helm("file:///srv/charts", "shop"):                             "must be https://",
		helm("https://127.0.0.1", "../shop"):                           "helm.chart",
		"source: {objects: [{apiVersion: v1, kind: Secret}]}":          "set name or selector",
		good + "values: {a: 1}":                                        "values need a source",
		good + "valuesFiles: [a.yaml]":                                 "need a source that can hold a chart",
		good + "valuesFrom: [{kind: Secret, name: a}]":                 "need a source that can hold a chart",
		good + "chart: {test: true}":                                   "need a source that can hold a chart",
		git(url) + ", valuesFiles: [/a.yaml]":                          "spec.valuesFiles[0]",
		git(url) + ", valuesFrom: [{kind: Pod, name: a}]":              "valuesFrom[0].kind",
		git(url) + ", valuesFrom: [{kind: Secret, name: b/a}]":         "valuesFrom[0].name",
		valueAt("a..b"):                                                "targetPath",
		valueAt("a=b"):                                                 "targetPath",
		git(url) + ", chart: {releaseName: Shop}":                      "chart.releaseName",
		git(url) + ", chart: {crds: Create}":                           "chart.crds",
		good + "webhook: {secretRef: {name: a}}":                       "webhook needs a source",
		good + "notify: [{type: GitHub, secretRef: {name: a}}]":        "need a git source",
		good + "interval: 10ms":                                        "at least 1s",
		good + "interval: 1d":                                          "spec.interval",
		good + "interval: 99999999999h":                                "spec.interval",
		good + "privileged: true, serviceAccountName: deployer":        "exclude each other",
		good + `serviceAccountName: "kube-system:default"`:             "spec.serviceAccountName",
		good + "targetNamespace: Shop":                                 "spec.targetNamespace",
		good + "prune: Always":                                         "spec.prune",
		good + "deletionPolicy: Orphan":                                "spec.deletionPolicy",
		good + "filter: {exclude: [{}]}":                               "at least 1 properties",
		good + "filter: {exclude: [{group: apps/v1}]}":                 "group",
		good + `patches: [{target: {}, patch: "data: {}"}]`:            "at least 1 properties",
		good + "dependsOn: [{name: shop}]":                             "cannot depend on itself",
		good + "dependsOn: [{name: a}, {name: a}]":                     "Duplicate",
		window(`from: "25:00", to: "02:00"`):                           "from",
		window(`from: "02:00", to: "02:00"`):                           "must differ",
		window(`from: "01:00", to: "02:00", days: [Monday]`):           "days[0]",
		window(`from: "01:00", to: "02:00", timeZone: Local`):          "IANA",
		window(`from: "01:00", to: "02:00", timeZone: ../../etc/zone`): "IANA",

		good + "filter: {exclude: [{version: apps/v1}]}":             "version",
		good + `filter: {exclude: [{labelSelector: ""}]}`:            "labelSelector",
		good + "rules: [{mode: exact}]":                              "target: Required",
		rule(""):                                                     "set at least one of",
		rule("mode: once"):                                           "rules[0].mode",
		rule("ignore: []"):                                           "at least 1 items",
		rule(`failed: ""`):                                           "rules[0].failed",
		good + "dependsOn: [{name: a, namespace: Other}]":            "dependsOn[0].namespace",
		good + "dependsOn: [{name: a}, {name: a, namespace: other}]": "Duplicate",

		good + "kustomize: {namespace: Shop}":                "kustomize.namespace",
		good + "kustomize: {components: [/a]}":               "components[0]",
		good + "kustomize: {images: [{name: a}, {name: a}]}": "Duplicate",
		good + "variablesFrom: [{kind: Pod, name: a}]":       "variablesFrom[0].kind",
		good + "decryption: {}":                              "secretRef: Required",
		secretByKey + ", kustomize: {namePrefix: a-}":        "objects source",
		secretByKey + ", decryption: {secretRef: {name: a}}": "objects source",
		bucket("https://robot:token@127.0.0.1", ""):          "no credentials",
		bucket("https://127.0.0.1/shop", ""):                 "no credentials or path",
		bucket("127.0.0.1", "prefix: ../a"):                  "must be relative",

		git(url, foreignSecret):                                                              "Subscription's namespace",
		git(url, "verify: {"+foreignSecret+"}"):                                              "Subscription's namespace",
		git(url) + ", decryption: {" + foreignSecret + "}":                                   "Subscription's namespace",
		oci("oci://127.0.0.1/shop", foreignSecret):                                           "Subscription's namespace",
		oci("oci://127.0.0.1/shop", "verify: {"+foreignSecret+"}"):                           "Subscription's namespace",
		bucket("127.0.0.1", foreignSecret):                                                   "Subscription's namespace",
		`source: {helm: {repository: "https://127.0.0.1", chart: a, ` + foreignSecret + "}}": "Subscription's namespace",
	} {
		err := n.Client.Create(t.Context(), n.parse(subscription("shop", spec)), client.DryRunAll)
		if !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("spec {%s}: got %v, want a refusal with %q", spec, err, want)
		}
	}

	for _, spec := range []string{
		git("git@127.0.0.1:shop/deploy.git", "path: ./a..b/"),
		valueAt(`hosts[0].annotations.example\.com/name`),
		git("ssh://git@127.0.0.1:2222/shop.git"),
		git("https://127.0.0.1/@team/shop.git") + ", values: {a: {b: [1]}}",
		oci("oci://127.0.0.1:5000/team/shop", "ref: {tag: 1.0.0+build}, plainHTTP: true"),
		good + "privileged: false, serviceAccountName: deployer, interval: 1h30m",
		good + "dependsOn: [{name: shop, namespace: other}]",
		good + `patches: [{patch: "kind: Pod"}, {target: {group: "(apps|batch)", version: "v1.*", namespace: a, labelSelector: "!a"}, patch: "a: b"}]`,
		rule(`health: "true", failed: "false", ignore: [.spec], mode: create-only`),
		git(url, "submodules: true, verify: {secretRef: {name: a}}") + ", decryption: {secretRef: {name: a}}, kustomize: {allowRemote: true}",
		bucket("http://127.0.0.1:9000", "prefix: a/b, secretRef: {name: a}") + ", values: {a: 1}, variables: {A: b}, variablesFrom: [{kind: Secret, name: a}]",
	} {
		if err := n.Client.Create(t.Context(), n.parse(subscription("shop", spec)), client.DryRunAll); err != nil {
			t.Errorf("spec {%s}: %v", spec, err)
		}
	}
}

func TestDefaults(t *testing.T) {
	n := newTenant(t)
	sub := &v1alpha1.Subscription{ObjectMeta: n.meta("shop")}
	sub.Spec.Source.Git = &v1alpha1.GitSource{URL: "https://127.0.0.1/shop.git"}
	must(t, n.Client.Create(t.Context(), sub, client.DryRunAll))
	must(t, containsAll(toYAML(sub), "interval: 1m0s", "prune: AfterSuccess", "deletionPolicy: Delete", "observedGeneration: -1"))
}
