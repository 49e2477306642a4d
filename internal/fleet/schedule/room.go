package schedule

import (
	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet/share"
)

const (
	// A member may report any number. These bounds keep the sums and products from overflowing.
	maxPods   = 1 << 24
	maxAmount = 1 << 60
)

// Room is what is free on a member.
type Room struct {
	MilliCPU, Memory, Pods int64
}

func roomOf(reported *v1alpha1.Room) *Room {
	if reported == nil {
		return nil
	}
	return &Room{
		MilliCPU: min(max(reported.CPU.MilliValue(), 0), maxAmount),
		Memory:   min(max(reported.Memory.Value(), 0), maxAmount),
		Pods:     min(max(reported.Pods, 0), maxPods),
	}
}

// fits returns how many more replicas the room takes.
func (r Room) fits(each share.Requests) int64 {
	replicas := r.Pods
	if each.MilliCPU > 0 {
		replicas = min(replicas, r.MilliCPU/each.MilliCPU)
	}
	if each.Memory > 0 {
		replicas = min(replicas, r.Memory/each.Memory)
	}
	return max(replicas, 0)
}

// after returns the room once more replicas run, or fewer if the number is negative.
func (r Room) after(replicas int32, each share.Requests) Room {
	r.MilliCPU -= int64(replicas) * each.MilliCPU
	r.Memory -= int64(replicas) * each.Memory
	r.Pods -= int64(replicas)
	return r
}
