package fleet

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tplsync/tplsync/api/v1alpha1"
)

const (
	roomFormat = "millicpu=%d memory=%d pods=%d"
	// maxRoom bounds each number that a member reports, so that a fleet's sum cannot overflow.
	maxRoom = 1 << 50
)

// PackRoom returns a member's room as it goes with each heartbeat. memory is in bytes.
func PackRoom(milliCPU, memory, pods int64) string {
	return fmt.Sprintf(roomFormat, milliCPU, memory, pods)
}

// UnpackRoom undoes PackRoom. It returns nil for any other text.
func UnpackRoom(packed string) *v1alpha1.Room {
	var milliCPU, memory, pods int64
	_, err := fmt.Sscanf(packed, roomFormat, &milliCPU, &memory, &pods)
	if err != nil || min(milliCPU, memory, pods) < 0 {
		return nil
	}
	return &v1alpha1.Room{
		CPU:    *resource.NewMilliQuantity(min(milliCPU, maxRoom), resource.DecimalSI),
		Memory: *resource.NewQuantity(min(memory, maxRoom), resource.BinarySI),
		Pods:   min(pods, maxRoom),
	}
}
