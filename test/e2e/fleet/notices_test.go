package fleet

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

func TestAFleetsChangesAreToldOnceForAllMembers(t *testing.T) {
	n := newTenant(t)
	n.push("a", shared.b)
	n.push("b", shared.c)
	var mu sync.Mutex
	var told []string
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var notice struct {
			Kind  string
			Entry int
		}
		_ = json.NewDecoder(r.Body).Decode(&notice) // Anything else gives a line that is not expected.
		mu.Lock()
		defer mu.Unlock()
		told = append(told, fmt.Sprint(notice.Kind, " ", notice.Entry))
	}))
	t.Cleanup(receiver.Close)
	n.storeSecret("receiver", "address", receiver.URL)
	change := func(text string) {
		object := configMap("a", text, `annotations: {tplsync.io/failed: "object.data.text == 'bad'"}`)
		n.subscribe("shop", n.everywhere(), inline(object), "onFailure: Rollback", "notify: [{type: Webhook, secretRef: {name: receiver}}]")
	}

	change("good")
	n.ready("shop", "summary: 2/2", "timeToHealthy:")
	change("bad")
	n.hasHistory("shop", "3 Healthy to 1, 2 Failed, 1 Healthy")
	change("fixed")
	n.eventually(func() error {
		mu.Lock()
		defer mu.Unlock()
		// The bad change may fail on one member before the other has applied it.
		got := slices.DeleteFunc(slices.Clone(told), func(line string) bool { return line == "Applied 2" })
		if want := []string{"Applied 1", "Failed 2", "RolledBack 3", "Applied 4", "Recovered 0"}; !slices.Equal(got, want) {
			return fmt.Errorf("told %q, want %q", got, want)
		}
		return nil
	})
}
