package placement

import (
	"testing"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet"
)

func TestAChangeOfRoomIsToldApart(t *testing.T) {
	before := &v1alpha1.MemberCluster{Status: v1alpha1.MemberClusterStatus{Room: fleet.UnpackRoom(fleet.PackRoom(1000, 1024, 1))}}
	for name, c := range map[string]struct {
		change                 func(*v1alpha1.MemberClusterStatus)
		wakesAll, wakesForRoom bool
	}{
		"nothing":    {func(*v1alpha1.MemberClusterStatus) {}, false, false},
		"more room":  {func(s *v1alpha1.MemberClusterStatus) { s.Room.Pods++ }, false, true},
		"no room":    {func(s *v1alpha1.MemberClusterStatus) { s.Room, s.RoomProblem = nil, "forbidden" }, false, true},
		"an upgrade": {func(s *v1alpha1.MemberClusterStatus) { s.Version = "v2" }, true, false},
	} {
		after := before.DeepCopy()
		c.change(&after.Status)
		if all, room := !sameExceptContactAndRoom(before, after), !sameRoom(before, after); all != c.wakesAll || room != c.wakesForRoom {
			t.Errorf("%s: wakes all: %t, wakes the users of room: %t", name, all, room)
		}
	}
}
