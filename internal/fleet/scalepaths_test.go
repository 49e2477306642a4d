package fleet

import (
	"fmt"
	"maps"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestScalePathsSurviveAHeartbeat(t *testing.T) {
	paths := ScalePaths{
		{Group: "argoproj.io", Kind: "Rollout"}: ".spec.replicas",
		{Group: "db.example", Kind: "Pool"}:     ".spec.workers.size",
	}
	packed := PackScalePaths(paths)
	if want := "Pool.db.example=.spec.workers.size Rollout.argoproj.io=.spec.replicas"; packed != want {
		t.Errorf("packed as %q, want %q", packed, want)
	}
	malformed := " Pod=.spec.x A.b=.metadata.name B.b=.spec C.b=.spec..x D.b=.spec.\x1b[0m = ."
	if got := UnpackScalePaths(packed + malformed); !maps.Equal(got, paths) {
		t.Errorf("got %v, want %v", got, paths)
	}
}

func TestScalePathsAreBounded(t *testing.T) {
	paths := ScalePaths{}
	for i := range 5000 {
		paths[schema.GroupKind{Group: "example.com", Kind: fmt.Sprint("Kind", i)}] = ".spec.replicas"
	}
	packed := PackScalePaths(paths)
	got := UnpackScalePaths(packed + " Z.example.com=.spec.beyond.the.limit.of.the.text")
	if len(packed) > maxScalePathBytes || len(got) < 1000 {
		t.Errorf("%d kinds in %d bytes", len(got), len(packed))
	}
	for kind, path := range got {
		if path != paths[kind] {
			t.Fatalf("%v has the path %q", kind, path)
		}
	}
}
