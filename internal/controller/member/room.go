package member

import (
	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/internal/status"
)

// setRoom copies a heartbeat's room, or the reason why it has none, into a status.
func setRoom(desired *v1alpha1.MemberClusterStatus, heartbeat fleet.Heartbeat) {
	room := fleet.UnpackRoom(heartbeat.Room)
	problem := ""
	switch {
	case room != nil:
	case heartbeat.RoomProblem != "":
		problem = status.Clip(heartbeat.RoomProblem)
	case heartbeat.Release == "":
		problem = "its agent or shard is too old to report room: upgrade it"
	case desired.Room != nil:
		return // The sender has restarted and is still counting, so the last report stands.
	default:
		problem = "its Nodes and Pods are not counted yet"
	}
	desired.Room = room
	desired.RoomProblem = problem
}
