package fleet

import (
	"encoding/base64"
	"strconv"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1ac "k8s.io/client-go/applyconfigurations/coordination/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/internal/base/compress"
)

const (
	// LeaseName is the Lease, in a member's namespace, that carries its heartbeat.
	LeaseName = "heartbeat"
	// FieldOwner is the field manager that applies the Lease.
	FieldOwner = client.FieldOwner("tplsync")

	annotationVersion     = "tplsync.io/version"
	annotationAPIs        = "tplsync.io/apis"
	annotationFault       = "tplsync.io/fault"
	annotationCharts      = "tplsync.io/renders-charts"
	annotationDrift       = "tplsync.io/reports-drift"
	annotationScalable    = "tplsync.io/scalable"
	annotationRoom        = "tplsync.io/room"
	annotationRoomProblem = "tplsync.io/room-problem"
	annotationRelease     = "tplsync.io/sender-version"

	annotationToken      = "tplsync.io/token-secret"
	annotationKubeconfig = "tplsync.io/kubeconfig-digest"

	maxAPIBytes = 4 << 20
)

// Heartbeat describes a member. The hub sends it for a pushed member, and the agent for one that pulls.
type Heartbeat struct {
	// Time is when it was sent. It expires ValidFor later.
	Time     time.Time
	ValidFor time.Duration
	// Problem says why the member's API server could not be reached, or is empty.
	Problem string
	Version string
	// APIs comes from PackAPIs.
	APIs string
	// Scalable comes from PackScalePaths.
	Scalable string
	// Room comes from PackRoom. If it is empty, RoomProblem says why, unless the sender is still counting.
	Room        string
	RoomProblem string
	// Release is the sender's version of tplsync. It is empty if the sender is too old to report room.
	Release string
	// RendersCharts is set if the sender can read a payload with a chart, and runs hooks.
	// An agent or a shard of the first release does neither.
	RendersCharts bool
	// ReportsDrift is set if the sender knows a Delivery's field drift. One that does not would heal.
	ReportsDrift bool

	// TokenSecret names the token that an agent has stored and uses. It is empty if the agent does not renew.
	TokenSecret string
	// KubeconfigDigest says with which kubeconfig the hub reached a pushed member.
	KubeconfigDigest string
}

// Lease returns the heartbeat as it is applied.
func (h Heartbeat) Lease(member string) *coordinationv1ac.LeaseApplyConfiguration {
	return coordinationv1ac.Lease(LeaseName, Namespace(member)).
		WithAnnotations(map[string]string{
			annotationVersion:     h.Version,
			annotationAPIs:        h.APIs,
			annotationScalable:    h.Scalable,
			annotationRoom:        h.Room,
			annotationRoomProblem: h.RoomProblem,
			annotationRelease:     h.Release,
			annotationFault:       h.Problem,
			annotationCharts:      strconv.FormatBool(h.RendersCharts),
			annotationDrift:       strconv.FormatBool(h.ReportsDrift),

			annotationToken:      h.TokenSecret,
			annotationKubeconfig: h.KubeconfigDigest,
		}).
		WithSpec(coordinationv1ac.LeaseSpec().
			WithHolderIdentity(member).
			WithRenewTime(metav1.NewMicroTime(h.Time)).
			WithLeaseDurationSeconds(int32(h.ValidFor.Seconds())))
}

// HeartbeatOf reads a Lease that has been through UseServerTime.
func HeartbeatOf(lease *coordinationv1.Lease) Heartbeat {
	return Heartbeat{
		Time:     ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).Time,
		ValidFor: time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second,
		Problem:  lease.Annotations[annotationFault],
		Version:  lease.Annotations[annotationVersion],
		APIs:     lease.Annotations[annotationAPIs],
		Scalable: lease.Annotations[annotationScalable],

		Room:        lease.Annotations[annotationRoom],
		RoomProblem: lease.Annotations[annotationRoomProblem],
		Release:     lease.Annotations[annotationRelease],

		RendersCharts: lease.Annotations[annotationCharts] == "true",
		ReportsDrift:  lease.Annotations[annotationDrift] == "true",

		TokenSecret:      lease.Annotations[annotationToken],
		KubeconfigDigest: lease.Annotations[annotationKubeconfig],
	}
}

// UseServerTime dates a Lease by the hub's clock, since an edge's may be far off.
func UseServerTime(lease *coordinationv1.Lease) {
	for _, entry := range lease.ManagedFields {
		if entry.Operation == metav1.ManagedFieldsOperationApply && entry.Time != nil {
			lease.Spec.RenewTime = new(metav1.NewMicroTime(entry.Time.Time))
		}
	}
}

// PackAPIs makes a cluster's list of APIs small enough to go with each heartbeat.
func PackAPIs(apis []string) string {
	return base64.StdEncoding.EncodeToString(compress.Compress([]byte(strings.Join(apis, " "))))
}

// UnpackAPIs undoes PackAPIs.
func UnpackAPIs(packed string) ([]string, error) {
	data, err := base64.StdEncoding.DecodeString(packed)
	if err != nil {
		return nil, err
	}
	data, err = compress.Decompress(data, maxAPIBytes)
	if err != nil {
		return nil, err
	}
	return strings.Fields(string(data)), nil
}
