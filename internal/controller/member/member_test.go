package member

import (
	"fmt"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet"
)

// Nothing is dialled or run here: connect only prepares.
func TestKubeconfigs(t *testing.T) {
	kubeconfig := func(cluster, user string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
			clusters: [{name: c, cluster: {%s}}], users: [{name: u, user: {%s}}]}`, cluster, user)
	}
	const server = `server: "https://member.invalid"`
	for text, want := range map[string]string{
		kubeconfig(server, "token: hunter2"):                                         "<nil>",
		kubeconfig(server, "exec: {command: hunter2}"):                               "an exec plugin",
		kubeconfig(server, "auth-provider: {name: oidc}"):                            "an auth provider",
		kubeconfig(server, "tokenFile: hunter2"):                                     "a file path",
		kubeconfig(server, "client-certificate: hunter2"):                            "a file path",
		kubeconfig(server, "client-key: hunter2"):                                    "a file path",
		kubeconfig(server+", certificate-authority: hunter2", ""):                    "a file path",
		kubeconfig(server, "client-certificate-data: YQ==, client-key-data: YQ=="):   "cannot be used",
		kubeconfig("", "token: hunter2"):                                             "no current context with a usable server",
		strings.Replace(kubeconfig(server, ""), "current-context: c", "other: c", 1): "no current context",
		"token: [hunter2": "cannot be parsed",
		"":                `nothing under the key "value"`,
	} {
		if _, _, err := connect([]byte(text)); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestContact(t *testing.T) {
	start, member := time.Unix(1_000_000, 0), &v1alpha1.MemberCluster{}
	for _, c := range []struct {
		name      string
		beat, now time.Duration
		problem   string
		// want is Reachable, the last contact, and when to look again.
		want string
	}{
		{"a first heartbeat", 0, 0, "", "True 0s 1m30s"},
		{"the next writes nothing", 30 * time.Second, 30 * time.Second, "", "True 0s 1m30s"},
		{"one a minute later does", time.Minute, time.Minute, "", "True 1m0s 1m30s"},
		{"silence gives the exact time", 90 * time.Second, 3 * time.Minute, "", "False 1m30s 0s"},
		{"a failed probe is no contact", 4 * time.Minute, 4 * time.Minute, "refused", "False 1m30s 0s"},
		{"it is back", 5 * time.Minute, 5 * time.Minute, "", "True 5m0s 1m30s"},
	} {
		// The member's clock is a year ahead.
		lease := &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{RenewTime: new(metav1.NewMicroTime(start.AddDate(1, 0, 0))), LeaseDurationSeconds: new(int32(90))}}
		lease.ManagedFields = []metav1.ManagedFieldsEntry{{Operation: metav1.ManagedFieldsOperationApply, Time: new(metav1.NewTime(start.Add(c.beat)))}}
		fleet.UseServerTime(lease)
		beat := fleet.HeartbeatOf(lease)
		beat.Problem = c.problem
		var validFor time.Duration
		member.Status, validFor = statusOf(member, "", beat, start.Add(c.now))
		if got := fmt.Sprint(member.Status.Conditions[0].Status, " ", member.Status.LastContact.Sub(start), " ", validFor); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestRoomInTheStatus(t *testing.T) {
	var got v1alpha1.MemberClusterStatus
	for _, c := range []struct {
		name      string
		heartbeat fleet.Heartbeat
		want      string
	}{
		{"an old agent", fleet.Heartbeat{}, "too old"},
		{"a first count", fleet.Heartbeat{Release: "v2"}, "not counted yet"},
		{"a report", fleet.Heartbeat{Release: "v2", Room: fleet.PackRoom(1500, 2<<30, 7)}, "1500m 2Gi 7"},
		{"a restart keeps it", fleet.Heartbeat{Release: "v2"}, "1500m 2Gi 7"},
		{"so does a negative number", fleet.Heartbeat{Release: "v2", Room: fleet.PackRoom(1, -1, 1)}, "1500m 2Gi 7"},
		{"a huge one is cut", fleet.Heartbeat{Release: "v2", Room: fleet.PackRoom(0, 1<<62, 0)}, "0 1Pi 0"},
		{"lost rights", fleet.Heartbeat{Release: "v2", RoomProblem: "may not list"}, "may not list"},
	} {
		setRoom(&got, c.heartbeat)
		text := got.RoomProblem
		if got.Room != nil {
			text = fmt.Sprint(&got.Room.CPU, &got.Room.Memory, got.Room.Pods)
		}
		if !strings.Contains(text, c.want) || (got.Room == nil) == (got.RoomProblem == "") {
			t.Errorf("%s: got %+v, want %s", c.name, got, c.want)
		}
	}
}
