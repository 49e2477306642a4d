package room

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

const gi = 1 << 30

func decodeAll[Object, Item any](t *testing.T, texts []string, reduce func(*Object) (Item, bool)) map[objectID]Item {
	items := map[objectID]Item{}
	for i, text := range texts {
		object := new(Object)
		if err := yaml.UnmarshalStrict([]byte(text), object); err != nil {
			t.Fatal(err)
		}
		if item, counts := reduce(object); counts {
			items[objectID(i)] = item
		}
	}
	return items
}

func TestWhatCountsAsRoom(t *testing.T) {
	nodeText := func(name, spec, ready string) string {
		return fmt.Sprintf(`{metadata: {name: %s}, spec: {%s},
			status: {allocatable: {cpu: 4, memory: 8Gi, pods: 10}, conditions: [{type: Ready, status: %q}]}}`, name, spec, ready)
	}
	podText := func(node, cpu string, phase corev1.PodPhase) string {
		return fmt.Sprintf(`{spec: {nodeName: %q, containers: [{resources: {requests: {cpu: %q, memory: 1Gi}}}]}, status: {phase: %s}}`, node, cpu, phase)
	}
	nodes := decodeAll(t, []string{
		nodeText("a", "", "True"),
		nodeText("b", "taints: [{key: k, effect: PreferNoSchedule}]", "True"),
		nodeText("down", "", "Unknown"),
		nodeText("cordoned", "unschedulable: true", "True"),
		nodeText("reserved", "taints: [{key: k, effect: NoSchedule}]", "True"),
		nodeText("evicting", "taints: [{key: k, effect: NoExecute}]", "True"),
	}, nodeOf)
	const withSidecar = `{spec: {nodeName: a, overhead: {cpu: 100m}, containers: [{resources: {requests: {cpu: 1}}}],
		initContainers: [{resources: {requests: {memory: 2Gi}}}, {restartPolicy: Always, resources: {requests: {cpu: 500m}}}]}}`
	empty := Amount{MilliCPU: 8000, Memory: 16 * gi, Pods: 20}
	for name, c := range map[string]struct {
		pods []string
		want Amount
	}{
		"only usable Nodes":             {nil, empty},
		"a running Pod":                 {[]string{podText("a", "1", corev1.PodRunning)}, Amount{7000, 15 * gi, 19}},
		"finished Pods":                 {[]string{podText("a", "1", corev1.PodSucceeded), podText("a", "1", corev1.PodFailed)}, empty},
		"a Pod on a Node with no room":  {[]string{podText("cordoned", "1", corev1.PodRunning)}, empty},
		"an unscheduled Pod":            {[]string{podText("", "3", corev1.PodPending)}, Amount{5000, 15 * gi, 19}},
		"one that fits no Node":         {[]string{podText("", "5", corev1.PodPending)}, empty},
		"an overfull Node is only full": {[]string{podText("a", "9e30", corev1.PodRunning)}, Amount{4000, 15 * gi, 19}},
		"as the scheduler counts":       {[]string{withSidecar}, Amount{6400, 14 * gi, 19}},
	} {
		if got := countOf(nodes, decodeAll(t, c.pods, podOf)).free; got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestTheReportIsSteadyAndClose(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	allocatable := Amount{MilliCPU: 400_000, Memory: 1600 * gi, Pods: 11_000}
	current := count{allocatable: allocatable, free: Amount{MilliCPU: 100_000, Memory: 400 * gi, Pods: 5000}}
	reported := current
	changes := 0
	for range 1000 {
		step := Amount{MilliCPU: random.Int64N(500), Memory: random.Int64N(gi), Pods: 1}
		if random.IntN(2) == 0 {
			current.free = current.free.plus(step)
		} else {
			current.free = current.free.minus(step)
		}
		next := settle(reported, current)
		if next != reported {
			changes++
		}
		reported = next
		if ratio := float64(reported.free.MilliCPU) / float64(current.free.MilliCPU); ratio < 0.94 || ratio > 1.06 {
			t.Fatalf("reported %+v, and there is %+v", reported.free, current.free)
		}
	}
	if changes == 0 || changes > 10 {
		t.Errorf("1,000 Pods that came or went changed the report %d times", changes)
	}

	small := Amount{MilliCPU: 1000, Memory: gi, Pods: 10}
	grown := count{allocatable: allocatable.plus(small), free: reported.free.plus(small)}
	if got := settle(reported, grown); got != grown {
		t.Errorf("a small new Node is not reported: %+v", got)
	}
}

// BenchmarkALargeCluster reports the memory for each Pod, and the time for a heartbeat's count.
func BenchmarkALargeCluster(b *testing.B) {
	const nodeCount, podCount = 1000, 30_000
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	nodes := map[objectID]node{}
	for i := range nodeCount {
		nodes[objectID(i)] = node{name: unique.Make(fmt.Sprint("node-", i)), allocatable: Amount{8000, 32 * gi, 110}}
	}
	pods := map[objectID]pod{}
	for i := range podCount {
		pods[objectID(i)] = pod{node: nodes[objectID(i%nodeCount)].name, milliCPU: 100, memory: gi / 4}
	}
	runtime.GC()
	runtime.ReadMemStats(&after)
	for b.Loop() {
		countOf(nodes, pods)
	}
	b.ReportMetric(float64(after.HeapAlloc-before.HeapAlloc)/podCount, "B/pod")
}
