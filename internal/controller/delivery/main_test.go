package delivery

import (
	"testing"

	"github.com/tplsync/tplsync/internal/testing/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }
