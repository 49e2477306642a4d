package workload

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/tplsync/tplsync/pkg/report"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

const (
	justNow = `"2030-01-01T11:59:55Z"`
	longAgo = `"2030-01-01T09:00:00Z"`
)

// newPod has an init container and two others. status is the inside of a YAML flow mapping.
func newPod(t *testing.T, name string, age time.Duration, status string) *corev1.Pod {
	t.Helper()
	const spec = `{initContainers: [{name: init}], containers: [
		{name: app, image: "shop:2", resources: {limits: {memory: 64Mi}},
		 readinessProbe: {httpGet: {path: /ready, port: 80}, periodSeconds: 10, failureThreshold: 3}},
		{name: side, readinessProbe: {exec: {command: [check]}}, startupProbe: {tcpSocket: {port: admin}}}]}`
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(noon.Add(-age))}}
	if err := yaml.UnmarshalStrict(fmt.Appendf(nil, "{spec: %s, status: {%s}}", spec, status), pod); err != nil {
		t.Fatal(err)
	}
	return pod
}

func warning(container, reason, message string) corev1.Event {
	event := corev1.Event{Reason: reason, Message: message, LastTimestamp: metav1.NewTime(noon)}
	if container != "" {
		event.InvolvedObject.FieldPath = "spec.containers{" + container + "}"
	}
	return event
}

func app(status string) string { return "containerStatuses: [{name: app, " + status + "}]" }

func TestPodProblem(t *testing.T) {
	const (
		inApp    = " (container app of Pod web)"
		looping  = "restartCount: 3, state: {waiting: {reason: CrashLoopBackOff}}, "
		creating = "state: {waiting: {reason: ContainerCreating}}"
		noVolume = `MountVolume.SetUp failed for volume "tls" : secret "tls" not found`
	)
	for name, tc := range map[string]struct {
		status string
		seen   warnings
		want   string
		log    Log
	}{
		"not seen by a scheduler yet": {status: "phase: Pending"},
		"being created":               {status: "phase: Pending, " + app(creating)},
		"no room": {
			status: `conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: "0/3 nodes are available: 3 Insufficient cpu. preemption: 0/3 nodes are available."}]`,
			want:   "Unschedulable: 0/3 nodes are available: 3 Insufficient cpu. (Pod web)",
		},
		"evicted": {
			status: "phase: Failed, reason: Evicted, message: no disk, " + app("state: {terminated: {exitCode: 137}}"),
			want:   "Evicted: no disk (Pod web)",
		},
		"a pull has just failed": {
			status: app("state: {waiting: {reason: ErrImagePull, message: denied}}"),
			want:   "ImagePullBackOff: cannot pull shop:2: denied" + inApp,
		},
		"the Event has the registry's answer": {
			status: app("state: {waiting: {reason: ImagePullBackOff, message: Back-off}}"),
			seen:   warnings{warning("app", "Failed", `Failed to pull image "shop:2": not found`), warning("app", "Failed", "Error: ErrImagePull")},
			want:   `ImagePullBackOff: Failed to pull image "shop:2": not found` + inApp,
		},
		"a variable's ConfigMap is missing": {
			status: app(`state: {waiting: {reason: CreateContainerConfigError, message: configmap "env" not found}}`),
			want:   `CreateContainerConfigError: configmap "env" not found` + inApp,
		},
		"a volume's Secret is missing": {
			status: "phase: Pending, " + app(creating),
			seen:   warnings{warning("", "FailedMount", noVolume)},
			want:   "FailedMount: " + noVolume + " (Pod web)",
		},
		"the volume has been mounted since": {
			status: "phase: Pending, initContainerStatuses: [{name: init, state: {running: {}}}], " + app(creating),
			seen:   warnings{warning("", "FailedMount", noVolume)},
		},
		"a crash loop, whose output is not quoted": {
			status: app(looping + "lastState: {terminated: {exitCode: 3, reason: Error, message: password}}"),
			want:   "CrashLoopBackOff: exited with code 3" + inApp, log: PreviousLog,
		},
		"a crash loop that runs for a moment": {
			status: app("restartCount: 3, state: {running: {startedAt: " + justNow + "}}, lastState: {terminated: {exitCode: 3, finishedAt: " + justNow + "}}"),
			want:   "CrashLoopBackOff: exited with code 3" + inApp, log: PreviousLog,
		},
		"killed by its liveness probe": {
			status: app(looping + "lastState: {terminated: {exitCode: 0}}"),
			seen:   warnings{warning("app", "Unhealthy", "Liveness probe failed: password")},
			want:   "CrashLoopBackOff: exited with code 0, and its liveness probe has failed" + inApp, log: PreviousLog,
		},
		"out of memory": {
			status: app(looping + "lastState: {terminated: {exitCode: 137, reason: OOMKilled}}"),
			want:   "OOMKilled: ran out of memory, with a limit of 64Mi" + inApp, log: PreviousLog,
		},
		"no such command": {
			status: app(looping + "lastState: {terminated: {exitCode: 128, reason: StartError, message: no such file}}"),
			want:   "CrashLoopBackOff: cannot start: no such file" + inApp,
		},
		"a Job's Pod has failed": {
			status: "phase: Failed, " + app("state: {terminated: {exitCode: 2, reason: Error}}"),
			want:   "Error: exited with code 2" + inApp, log: CurrentLog,
		},
		"an init container has failed": {
			status: "initContainerStatuses: [{name: init, state: {terminated: {exitCode: 1}}}], " + app("state: {waiting: {reason: PodInitializing}}"),
			want:   "Error: exited with code 1 (container init of Pod web)", log: CurrentLog,
		},
		"not probed yet": {status: app("state: {running: {startedAt: " + justNow + "}}")},
		"a probe fails": {
			status: app("state: {running: {startedAt: " + justNow + "}}"),
			seen:   warnings{warning("app", "Unhealthy", "Readiness probe failed: statuscode: 503"), warning("side", "Unhealthy", "Readiness probe failed: other")},
			want:   "ReadinessProbeFailed: GET /ready on port 80 does not succeed: statuscode: 503" + inApp, log: CurrentLog,
		},
		"a probe fails, long after a crash and its Events": {
			status: app("restartCount: 1, state: {running: {startedAt: " + longAgo + "}}, lastState: {terminated: {exitCode: 3, finishedAt: " + longAgo + "}}"),
			want:   "ReadinessProbeFailed: GET /ready on port 80 does not succeed" + inApp, log: CurrentLog,
		},
		"a probe's output is not quoted": {
			status: "containerStatuses: [{name: side, started: true, state: {running: {}}}]",
			seen:   warnings{warning("side", "Unhealthy", "Readiness probe failed: password")},
			want:   "ReadinessProbeFailed: the probe's command does not succeed (container side of Pod web)", log: CurrentLog,
		},
		"not started": {
			status: "containerStatuses: [{name: side, started: false, state: {running: {}}}]",
			want:   "StartupProbeFailed: connecting to port admin does not succeed (container side of Pod web)", log: CurrentLog,
		},
		"a crash comes before another container's probe": {
			status: "containerStatuses: [{name: app, state: {running: {}}}, {name: side, state: {terminated: {exitCode: 1}}}]",
			want:   "Error: exited with code 1 (container side of Pod web)", log: CurrentLog,
		},
	} {
		got := podProblem(newPod(t, "web", time.Hour, tc.status), tc.seen, noon)
		if got.String() != tc.want || got.Log != tc.log {
			t.Errorf("%s:\n got %q with the log %q\nwant %q with the log %q", name, got, got.Log, tc.want, tc.log)
		}
	}
}

func TestChoosePod(t *testing.T) {
	var (
		ready    = newPod(t, "ready", time.Second, `conditions: [{type: Ready, status: "True"}]`)
		starting = newPod(t, "starting", time.Minute, "phase: Pending")
		crashed  = newPod(t, "crashed", 2*time.Minute, app("state: {terminated: {exitCode: 1}}"))
		older    = newPod(t, "older", time.Hour, app("state: {terminated: {exitCode: 1}}"))
		evicted  = newPod(t, "evicted", time.Hour, "phase: Failed, reason: Evicted")
		leaving  = crashed.DeepCopy()
	)
	leaving.DeletionTimestamp = &leaving.CreationTimestamp
	for name, tc := range map[string]struct {
		pods     []*corev1.Pod
		runsOnce bool
		want     *corev1.Pod
	}{
		"none is in doubt":              {pods: []*corev1.Pod{ready, leaving, evicted}},
		"the newest with a problem":     {pods: []*corev1.Pod{older, starting, crashed, ready}, want: crashed},
		"its Events may tell":           {pods: []*corev1.Pod{evicted, starting}, want: starting},
		"none has replaced it":          {pods: []*corev1.Pod{evicted}, want: evicted},
		"a Job's earlier attempt tells": {pods: []*corev1.Pod{evicted, starting}, runsOnce: true, want: evicted},
	} {
		if diff := cmp.Diff(tc.want, choosePod(tc.pods, tc.runsOnce, noon)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestAFailureToCreateEndsWithANewPod(t *testing.T) {
	seen := warnings{warning("", "FailedCreate", "Error creating: exceeded quota")}
	if got := createProblem(seen, []*corev1.Pod{newPod(t, "before", time.Minute, "")}); got.String() != "FailedCreate: exceeded quota" {
		t.Errorf("got %q", got)
	}
	if got := createProblem(seen, []*corev1.Pod{newPod(t, "after", -time.Minute, "")}); !got.IsZero() {
		t.Errorf("got %q after a Pod was created", got)
	}
}

func job(name string, action report.Action, health report.Health) report.Object {
	return report.Object{APIVersion: "batch/v1", Kind: "Job", Name: name, Action: action, Health: health, HealthMessage: "before"}
}

func TestSuspects(t *testing.T) {
	var (
		waiting = job("waiting", report.Waiting, report.Progressing)
		slow    = job("slow", report.Created, report.Progressing)
		failed  = job("failed", report.Created, report.Unhealthy)
		foreign = report.Object{APIVersion: "example.com/v1", Kind: "Job", Health: report.Unhealthy}
	)
	objects := []report.Object{waiting, job("fine", report.Created, report.Healthy), foreign, slow, job("missing", report.Waiting, report.Unknown), failed}
	for limit, want := range map[int][]report.Object{1: {failed}, 9: {failed, slow, waiting}} {
		if diff := cmp.Diff(want, Suspects(objects, limit)); diff != "" {
			t.Errorf("at most %d: %s", limit, diff)
		}
	}
}

func TestExplain(t *testing.T) {
	hook := job("a", report.Waiting, report.Progressing)
	hook.Hook = "pre-apply"
	hook.Message = "it runs"
	objects := []report.Object{
		job("a", report.Created, report.Progressing), job("a", report.Created, report.Unhealthy), job("a", report.Created, report.Healthy),
		hook, job("b", report.Created, report.Progressing),
	}
	findings := Findings{
		KeyOf(objects[0]): {Problem: Problem{Reason: "OOMKilled"}},
		KeyOf(objects[4]): {Err: errors.New("forbidden")},
	}
	var got []string
	for _, object := range findings.Explain(objects) {
		got = append(got, fmt.Sprintf("%s|%s|%s", object.HealthMessage, object.Message, object.Warnings))
	}
	want := []string{
		"OOMKilled||[]", "before; OOMKilled||[]", "before||[]",
		"before; OOMKilled|it runs; OOMKilled|[]", "before||[its Pods cannot be examined: forbidden]",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if objects[0].HealthMessage != "before" {
		t.Error("the argument was changed")
	}
}
