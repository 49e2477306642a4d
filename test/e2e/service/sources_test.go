package service

import (
	"fmt"
	"strings"
	"testing"
	"time"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	corev1 "k8s.io/api/core/v1"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/testing/testsource"
)

var protected = testsource.Options{TLS: true, Username: "robot", Password: secretValue}

// feed is a source of any kind, to which a test publishes versions 1.0.0, 1.1.0 and so on.
type feed struct {
	*testsource.Server
	// source is the spec's field, with %s for the secretRef.
	source string
	// publish returns a part of the revision's name.
	publish func(version string, manifests files) string
}

func gitFeed(repository *testsource.Git) feed {
	return feed{&repository.Server, git(repository.URL, "%s"), func(_ string, manifests files) string {
		return repository.Commit(manifests)
	}}
}

var feeds = map[string]func(*testing.T) feed{
	"git over https": func(t *testing.T) feed {
		return gitFeed(testsource.NewGit(t, testsource.Options{TLS: true, Token: secretValue}))
	},
	"git over ssh": func(t *testing.T) feed { return gitFeed(testsource.NewGitSSH(t)) },
	"oci artifact": func(t *testing.T) feed {
		registry := testsource.NewRegistry(t, protected)
		source := `interval: 1s, source: {oci: {url: "` + registry.URL + `/shop", ref: {tag: stable}, %s}}`
		return feed{&registry.Server, source, func(_ string, manifests files) string { return registry.Push("shop", "stable", manifests) }}
	},
	"oci chart": func(t *testing.T) feed {
		registry := testsource.NewRegistry(t, protected)
		source := `interval: 1s, source: {oci: {url: "` + registry.URL + `/shop", ref: {semver: 1.x}, %s}}`
		return feed{&registry.Server, source, func(version string, manifests files) string {
			return registry.PushChart("shop", testsource.Chart("shop", version, manifests))
		}}
	},
	"helm": func(t *testing.T) feed {
		repository := testsource.NewChartRepository(t, protected)
		source := `interval: 1s, source: {helm: {repository: "` + repository.URL + `", chart: shop, version: 1.x, %s}}`
		return feed{&repository.Server, source, func(version string, manifests files) string {
			repository.Publish(testsource.Chart("shop", version, manifests))
			return version
		}}
	},
}

// eachFeed runs a test for each kind of source, with "shop" subscribed and ready.
func eachFeed(t *testing.T, test func(*testing.T, *tenant, feed)) {
	t.Parallel()
	for name, newFeed := range feeds {
		t.Run(name, func(t *testing.T) {
			n, f := newTenant(t), newFeed(t)
			revision := f.publish("1.0.0", files{"a.yaml": manifest("a", "1"), "b.yaml": manifest("b", "1")})
			n.subscribe("shop", fmt.Sprintf(f.source, n.credentials("access", f.Credentials())))
			n.settled("shop", revision)
			n.holds(files{"a": "1", "b": "1"})
			test(t, n, f)
		})
	}
}

func TestANewRevisionArrives(t *testing.T) {
	eachFeed(t, func(t *testing.T, n *tenant, f feed) {
		polls, downloads, writes := f.Requests(), f.Downloads(), len(n.requests().Writes())
		n.eventually(func() error { return equal("polled again", f.Requests() >= polls+4, true) })
		must(t, equal("downloads after polls", f.Downloads(), downloads))
		must(t, equal("writes after polls", len(n.requests().Writes()), writes))

		revision := f.publish("1.1.0", files{"a.yaml": manifest("a", "2")})
		must(t, containsAll(n.ready("shop", revision).Status.AppliedRevision, revision))
		n.holds(files{"a": "2"})
	})
}

func TestAFailingSourceDeletesNothing(t *testing.T) {
	eachFeed(t, func(t *testing.T, n *tenant, f feed) {
		good, revision := files{"a": "1", "b": "1"}, n.get("shop").Status.AppliedRevision
		fails := func(reason string, verdict kstatus.Status, parts ...string) *v1alpha1.Subscription {
			t.Helper()
			n.await("shop", reason, parts...)
			n.heals("a", good)
			var sub *v1alpha1.Subscription
			n.eventually(func() error {
				sub = n.await("shop", reason)
				return equal("counts", sub.Status.Counts, v1alpha1.Counts{Objects: 2, Applied: 2, Healthy: 2})
			})
			must(t, equal("applied revision", sub.Status.AppliedRevision, revision))
			n.expect(sub, verdict, sub.Status.AttemptedRevision == revision, true)
			return sub
		}

		f.SetDown(true)
		fails(v1alpha1.ReasonSourceUnreachable, kstatus.InProgressStatus)
		f.SetDown(false)
		n.ready("shop")

		n.credentials("access", spoil(t, f.Credentials()))
		fails(v1alpha1.ReasonAuthenticationFailed, kstatus.FailedStatus)
		n.credentials("access", f.Credentials())
		n.syncNow("shop")

		broken := f.publish("1.1.0", files{"a.yaml": manifest("a", "2"), "b.yaml": "kind: Secret\ndata: [" + secretValue})
		must(t, containsAll(fails(v1alpha1.ReasonRenderFailed, kstatus.FailedStatus, "b.yaml").Status.AttemptedRevision, broken))

		f.publish("1.2.0", files{"a.yaml": "# nothing\n"})
		fails(v1alpha1.ReasonEmpty, kstatus.FailedStatus)

		n.ready("shop", f.publish("1.3.0", files{"a.yaml": manifest("a", "3")}))
		n.holds(files{"a": "3"})
	})
}

// spoil makes credentials that are well formed, and wrong.
func spoil(t *testing.T, data map[string][]byte) map[string][]byte {
	for key := range data {
		switch key {
		case "password", "bearerToken":
			data[key] = []byte("not-" + secretValue)
		case "identity":
			data[key] = testsource.NewGitSSH(t).Credentials()[key]
		}
	}
	return data
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	n := newTenant(t)
	repository := testsource.NewGit(t, testsource.Options{})
	repository.Commit(files{"deploy/a.yaml": manifest("a", "1")})
	n.subscribe("shop", git(repository.URL, "path: deploy"))
	n.ready("shop")

	repository.Commit(files{"moved/a.yaml": manifest("a", "2")})
	n.await("shop", v1alpha1.ReasonPathNotFound, "deploy")
	n.subscribe("shop", git(repository.URL, "ref: {branch: mian}"))
	n.await("shop", v1alpha1.ReasonRefNotFound, "mian")
	n.subscribe("shop", git(repository.URL+"x"))
	n.await("shop", v1alpha1.ReasonSourceNotFound)
	n.subscribe("shop", git(repository.URL, "ref: {semver: newest}"))
	n.await("shop", v1alpha1.ReasonInvalidSpec, "newest")
	n.subscribe("shop", git(repository.URL, "secretRef: {name: absent}"))
	n.await("shop", v1alpha1.ReasonReadFailed, "absent", "not found")
	n.heals("a", files{"a": "1"})
}

func TestPollingBacksOff(t *testing.T) {
	n := newTenant(t)
	repository := testsource.NewGit(t, testsource.Options{})
	repository.SetDown(true)
	early := n.countEarlyStatuses()
	start := time.Now()
	n.subscribe("shop", git(repository.URL))
	n.eventually(func() error { return equal("four polls", repository.Requests() >= 4, true) })
	if elapsed := time.Since(start); elapsed < (1+2+4)*time.Second {
		t.Errorf("four polls came within %v", elapsed)
	}
	must(t, equal("writes of the finalizer and the status", len(n.requests().Writes()), 2+early()))
}

func TestSyncNow(t *testing.T) {
	n := newTenant(t)
	repository := testsource.NewGit(t, testsource.Options{})
	repository.Commit(files{"a.yaml": manifest("a", "1")})
	n.subscribe("shop", fmt.Sprintf("interval: 1h, source: {git: {url: %q}}", repository.URL))
	n.ready("shop")
	repository.Commit(files{"a.yaml": manifest("a", "2")})
	n.keeps(files{"a": "1"})
	n.syncNow("shop")
	n.holds(files{"a": "2"})
}

func TestRefs(t *testing.T) {
	n := newTenant(t)
	repository, registry := testsource.NewGit(t, testsource.Options{}), testsource.NewRegistry(t, testsource.Options{})
	var commits, digests []string
	for _, version := range []string{"v1.0.0", "v1.2.0", "v2.0.0"} {
		content := files{"deploy/a.yaml": manifest("a", version), "other.yaml": manifest("other", "")}
		commits, digests = append(commits, repository.Commit(content)), append(digests, registry.Push("shop", version, content))
		repository.AnnotatedTag(version)
	}
	repository.CommitOn("next", files{"deploy/a.yaml": manifest("a", "next")})
	secret := n.credentials("ca", registry.Credentials())
	oci := func(ref string) string {
		return fmt.Sprintf(`source: {oci: {url: "%s/shop", path: deploy, ref: {%s}, %s}}`, registry.URL, ref, secret)
	}
	for _, c := range []struct{ source, want string }{
		{git(repository.URL, "path: deploy"), "v2.0.0"},
		{git(repository.URL, "path: ./deploy/", "ref: {branch: next}"), "next"},
		{git(repository.URL, "path: deploy", "ref: {tag: v1.0.0}"), "v1.0.0"},
		{git(repository.URL, "path: deploy", "ref: {semver: 1.x}"), "v1.2.0"},
		{git(repository.URL, "path: deploy", fmt.Sprintf("ref: {commit: %q}", commits[0])), "v1.0.0"},
		{oci("tag: v2.0.0"), "v2.0.0"},
		{oci("semver: 1.x"), "v1.2.0"},
		{oci(fmt.Sprintf("digest: %q", digests[0])), "v1.0.0"},
	} {
		n.subscribe("shop", c.source)
		n.ready("shop")
		n.holds(files{"a": c.want})
	}
}

func TestARevisionIsFetchedOnce(t *testing.T) {
	n := newTenant(t)
	repository := testsource.NewGit(t, testsource.Options{})
	content := files{}
	for _, name := range []string{"a", "b", "c", "d"} {
		content[name+".yaml"] = manifest(name, "1")
	}
	repository.Commit(content)
	for _, name := range []string{"a", "b", "c", "d"} {
		n.subscribe(name, git(repository.URL), "filter: {include: [{name: "+name+"}]}",
			`patches: [{target: {kind: ConfigMap}, patch: "[{op: test, path: /data/text, value: '1'}, {op: replace, path: /data/text, value: `+name+`}]"}]`)
	}
	n.reaches(files{"a": "a", "b": "b", "c": "c", "d": "d"})
	must(t, equal("downloads", repository.Downloads(), 1))
}

func TestAChartFromGit(t *testing.T) {
	n := newTenant(t)
	hook := func(name, event string) string {
		return strings.Replace(manifest(name, event), "data:\n  text", "  annotations: {helm.sh/hook: "+event+"}\ndata:\n  text", 1)
	}
	chart := testsource.Chart("shop", "1.0.0", files{
		"release.yaml": manifest("release", "{{ .Release.Name }} {{ .Release.Namespace }} {{ .Values.colour }} {{ .Values.size }}"),
		"cluster.yaml": manifest("cluster", "{{ .Capabilities.KubeVersion.Version }} {{ .Capabilities.APIVersions.Has `tplsync.io/v1alpha1` }}"),
		"random.yaml":  manifest("random", "{{ randAlphaNum 12 }}"),
		"before.yaml":  hook("before", "pre-install"),
		"test.yaml":    hook("smoke", "test"),
	})
	chart["values.yaml"] = "colour: red\nsize: 1\n"
	content := files{}
	for name, text := range chart {
		content["charts/shop/"+name] = text
	}
	repository := testsource.NewGit(t, testsource.Options{})
	repository.Commit(content)

	spec := []string{git(repository.URL, "path: charts/shop"), "values: {size: 3}"}
	n.subscribe("store", spec...)
	must(t, equal("warnings", len(n.ready("store").Status.Warnings), 0))
	want := files{"release": "store " + n.namespace + " red 3", "cluster": n.version() + " true", "before": "pre-install"}
	want["random"] = read(n, "random", &corev1.ConfigMap{}).Data["text"]

	// Neither a poll nor a change to when things happen renders the chart again.
	n.subscribe("store", append(spec, "deletionPolicy: Release")...)
	n.ready("store")
	n.keeps(want)

	n.subscribe("store", spec[0], "values: {colour: blue}")
	n.ready("store")
	must(t, equal("values", read(n, "release", &corev1.ConfigMap{}).Data["text"], "store "+n.namespace+" blue 1"))
}
