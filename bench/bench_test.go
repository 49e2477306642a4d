package main

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/tplsync/tplsync/bench/internal/objects"
)

func TestStatistics(t *testing.T) {
	var hundred []time.Duration
	for i := 100; i > 0; i-- {
		hundred = append(hundred, time.Duration(i))
	}
	for name, pair := range map[string][2]time.Duration{
		"odd median":  {median([]time.Duration{9, 1, 4}), 4},
		"even median": {median([]time.Duration{8, 2, 4, 100}), 6},
		"p99":         {percentile(hundred, 99), 99},
		"p99 of few":  {percentile(hundred[:10], 99), 100},
	} {
		if pair[0] != pair[1] {
			t.Errorf("%s: got %d, want %d", name, pair[0], pair[1])
		}
	}
}

func TestTargetsAreJudgedAgainstTheRightTool(t *testing.T) {
	s := newSeries(1000, 20*time.Millisecond)
	for key, seconds := range map[[2]string]int{
		{"create", ours}: 5, {"create", floor}: 4, {"create", "flux"}: 1,
		{"no change", ours}: 1, {"no change", floor}: 4, {"no change", "flux"}: 20, {"no change", "helm"}: 70,
		{"purge", ours}: 2,
	} {
		s.samples[key] = []sample{{wall: time.Duration(seconds) * time.Second}}
	}
	var out strings.Builder
	s.reportTargets(&table{out: &out}, []string{floor, "helm", "flux", ours})
	want := "| Command line, 1,000 objects, 20 ms: create | 5.00 s against 4.00 s: 1.25× | within 1.2× of the floor | **missed** |\n" +
		"| Command line, 1,000 objects, 20 ms: no change | 1.00 s against 20.00 s for flux: 20.0× faster | 15× faster than the fastest peer | met |\n"
	if out.String() != want {
		t.Errorf("got:\n%swant:\n%s", &out, want)
	}
}

func TestGrowthIsJudgedForEachEdge(t *testing.T) {
	var out strings.Builder
	g := growth{results: &table{out: &out}, small: 100, large: 1000}
	g.row("linear", 500, 5000, "%.1f")
	g.row("faster", 500, 6000, "%.1f")
	g.row("none", 0, 0, "%.1f")
	g.row("new", 0, 1000, "%.1f")
	for i, want := range []string{
		"| 5.0 and 5.0 for each edge | at most 1.1× as much for each edge | met |",
		"| 5.0 and 6.0 for each edge | at most 1.1× as much for each edge | **missed** |",
		"| met |",
		"| **missed** |",
	} {
		if got := strings.Split(out.String(), "\n")[i]; !strings.HasSuffix(got, want) {
			t.Errorf("got %q, want it to end in %q", got, want)
		}
	}
}

func TestAWrongClusterIsNoticed(t *testing.T) {
	want := objects.New("shop", 1).Changed(1)
	const account = "ServiceAccount app-0000-0"
	if err := compare(map[string]string{account: "1"}, want); err != nil {
		t.Error(err)
	}
	for message, live := range map[string]map[string]string{
		"is missing":     {},
		"at revision":    {account: "0"},
		"should be gone": {account: "1", "Secret other": "0"},
	} {
		if err := compare(live, want); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("got %v, want %q", err, message)
		}
	}
}

func TestSettings(t *testing.T) {
	s, err := parseSettings([]string{"-objects=30", "-smoke"}, io.Discard)
	if err != nil || s.objects != 30 || s.big != 100 {
		t.Errorf("a flag must override -smoke: got %+v, %v", s, err)
	}
	for _, bad := range []string{"-parts=cli,nope", "-tools=", "-delays=20", "-reps=0", "-objects=5", "-edges=9", "-edge-rest=0s", "-drifts=9999", "cli"} {
		if _, err := parseSettings([]string{bad}, io.Discard); err == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}
