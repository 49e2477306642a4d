package delivery

import (
	"testing"

	"github.com/tplsync/tplsync/internal/testing/controlplane"
	"github.com/tplsync/tplsync/internal/testing/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

// sharedCluster has no controllers, which would taint the Nodes that no kubelet keeps alive.
func sharedCluster(t *testing.T) *testcluster.Cluster {
	return testcluster.Named(t, "no controllers", controlplane.Options{NoControllers: true})
}
