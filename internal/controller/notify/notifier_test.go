package notify

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/failure"
	"github.com/tplsync/tplsync/internal/controller/notify/receiver"
	"github.com/tplsync/tplsync/internal/controller/runner"
)

var errDown = errors.New("it is down")

// world is a Notifier with one Subscription, on synctest's clock. A receiver's Secret is named after its type.
type world struct {
	t        *testing.T
	notifier *Notifier
	stop     func()
	sub      *v1alpha1.Subscription
	events   *events.FakeRecorder

	mu sync.Mutex
	// slackError is what Slack answers. The other receivers always work.
	slackError error
	attempts   int
	delivered  []string
}

func inWorld(t *testing.T, receivers []v1alpha1.ReceiverType, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, sub: &v1alpha1.Subscription{}, events: events.NewFakeRecorder(1000)}
		for _, kind := range receivers {
			w.sub.Spec.Notify = append(w.sub.Spec.Notify, v1alpha1.Receiver{Type: kind, SecretRef: v1alpha1.LocalReference{Name: string(kind)}})
		}
		w.start()
		defer func() { w.stop() }()
		test(w)
	})
}

func (w *world) start() {
	n := newNotifier(newQueues(w.t.Context(), w.send, reporter{events: w.events, log: logr.Discard()}))
	w.notifier = n
	w.stop = runner.Go(w.t.Context(), func(ctx context.Context) { _ = n.Start(ctx) })
	n.Handler().Create(w.t.Context(), event.CreateEvent{Object: w.sub}, nil)
}

func (w *world) send(_ context.Context, d delivery) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	var line string
	switch message := d.message.(type) {
	case receiver.Slack:
		w.attempts++
		if w.slackError != nil {
			return w.slackError
		}
		line = "slack " + message.Notice.Revision
	case receiver.Webhook:
		line = "webhook " + message.Notice.Revision
	case receiver.Alerts:
		for _, n := range message.Resolved {
			line += "-" + string(n.Kind)
		}
		for _, n := range message.Firing {
			line += "+" + string(n.Kind)
		}
	}
	w.delivered = append(w.delivered, line)
	return nil
}

func (w *world) setSlack(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.slackError = err
}

func (w *world) update(edit func(*v1alpha1.Subscription)) {
	before := w.sub
	w.sub = before.DeepCopy()
	edit(w.sub)
	w.notifier.Handler().Update(w.t.Context(), event.UpdateEvent{ObjectOld: before, ObjectNew: w.sub}, nil)
	synctest.Wait()
}

func (w *world) apply(revision int) {
	w.update(func(sub *v1alpha1.Subscription) { sub.Status.AppliedRevision = fmt.Sprint(revision) })
}

func (w *world) fail() {
	w.update(func(sub *v1alpha1.Subscription) { sub.Status.Incident = &v1alpha1.Incident{Reason: "Unhealthy"} })
}

// expect waits, and checks what has been delivered since the last call.
func (w *world) expect(wait time.Duration, want ...string) {
	w.t.Helper()
	<-time.After(wait)
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	if diff := cmp.Diff(want, w.delivered); diff != "" {
		w.t.Error(diff)
	}
	w.delivered = nil
}

func (w *world) expectEvents(want ...string) {
	w.t.Helper()
	if len(w.events.Events) != len(want) {
		w.t.Fatalf("got %d Events, want %q", len(w.events.Events), want)
	}
	for _, part := range want {
		if got := <-w.events.Events; !strings.Contains(got, part) {
			w.t.Errorf("got the Event %q, want %q", got, part)
		}
	}
}

var (
	slack        = []v1alpha1.ReceiverType{v1alpha1.ReceiverSlack}
	alertmanager = []v1alpha1.ReceiverType{v1alpha1.ReceiverAlertmanager}
)

func TestAReceiverThatIsDownDelaysNoOtherAndKeepsItsOrder(t *testing.T) {
	inWorld(t, []v1alpha1.ReceiverType{v1alpha1.ReceiverSlack, v1alpha1.ReceiverWebhook}, func(w *world) {
		w.setSlack(errDown)
		w.apply(1)
		w.apply(2)
		w.expect(5*time.Minute, "webhook 1", "webhook 2")
		w.setSlack(nil)
		w.expect(time.Hour, "slack 1", "slack 2")
		w.expectEvents("NoticeDelayed A notice for the Slack receiver in the Secret Slack is delayed, and will be tried again: it is down")
		if len(w.notifier.queues.waiting) > 0 {
			t.Error("an empty queue is kept")
		}
	})
}

func TestAttemptsAreBounded(t *testing.T) {
	for _, c := range []struct {
		err      error
		wait     time.Duration
		attempts int
		events   []string
	}{
		{errDown, time.Hour, maxAttempts, []string{"NoticeDelayed", "NoticeFailed"}},
		{failure.Terminalf("", "404"), time.Hour, 1, []string{"NoticeFailed"}},
		{receiver.ThrottledError{Pause: time.Minute}, 90 * time.Second, 2, []string{"NoticeDelayed"}},
		{receiver.ThrottledError{Pause: time.Hour}, 6 * time.Minute, 2, []string{"NoticeDelayed"}},
	} {
		inWorld(t, slack, func(w *world) {
			w.setSlack(c.err)
			w.apply(1)
			w.expect(c.wait)
			w.expectEvents(c.events...)
			if w.attempts != c.attempts {
				t.Errorf("%v: %d attempts, want %d", c.err, w.attempts, c.attempts)
			}
		})
	}
}

func TestAFullQueueDropsItsOldestMessage(t *testing.T) {
	inWorld(t, slack, func(w *world) {
		w.setSlack(errDown)
		var want []string
		for revision := range maxQueued + 2 {
			w.apply(revision)
			if revision != 1 { // The first is being delivered.
				want = append(want, fmt.Sprint("slack ", revision))
			}
		}
		w.setSlack(nil)
		w.expect(time.Minute, want...)
		w.expectEvents("NoticeDelayed", "too many newer notices")
	})
}

func TestARestartRepeatsNoNoticeAndSaysWhatIsLost(t *testing.T) {
	inWorld(t, slack, func(w *world) {
		w.apply(1)
		w.setSlack(errDown)
		w.apply(2)
		w.stop()
		w.expectEvents("NoticeDelayed", "the manager has stopped")
		w.setSlack(nil)
		w.start()
		w.expect(time.Hour, "slack 1")
	})
}

func TestAnAlertIsSentAgainWhileItFires(t *testing.T) {
	inWorld(t, alertmanager, func(w *world) {
		w.fail()
		w.fail()
		w.expect(2*receiver.ResendInterval, "+Failed", "+Failed", "+Failed")
		w.stop()
		w.start()
		w.apply(1)
		w.expect(receiver.ResendInterval, "+Failed+Applied", "+Failed")
	})
}

func TestAnAlertIsResolved(t *testing.T) {
	edits := map[string]func(*v1alpha1.Subscription){
		"recovered":        func(sub *v1alpha1.Subscription) { sub.Status.Incident = nil },
		"suspended":        func(sub *v1alpha1.Subscription) { sub.Spec.Suspend = true },
		"being deleted":    func(sub *v1alpha1.Subscription) { sub.DeletionTimestamp = new(metav1.Now()) },
		"receiver removed": func(sub *v1alpha1.Subscription) { sub.Spec.Notify = nil },
		"made again": func(sub *v1alpha1.Subscription) {
			*sub = v1alpha1.Subscription{ObjectMeta: metav1.ObjectMeta{UID: "new"}}
		},
	}
	for name, edit := range edits {
		t.Run(name, func(t *testing.T) {
			inWorld(t, alertmanager, func(w *world) {
				w.fail()
				w.update(edit)
				w.expect(time.Hour, "+Failed", "-Failed")
			})
		})
	}
	inWorld(t, alertmanager, func(w *world) {
		w.fail()
		w.notifier.Handler().Delete(t.Context(), event.DeleteEvent{Object: w.sub}, nil)
		w.expect(time.Hour, "+Failed", "-Failed")
	})
}

func TestOnChoosesTheNotices(t *testing.T) {
	inWorld(t, append(slack, alertmanager...), func(w *world) {
		w.update(func(sub *v1alpha1.Subscription) {
			sub.Spec.Notify[0].On = []v1alpha1.NoticeKind{v1alpha1.NoticeApplied}
			sub.Spec.Notify[1].On = []v1alpha1.NoticeKind{v1alpha1.NoticeRolledBack}
		})
		w.fail()
		w.apply(1)
		w.expect(time.Hour, "slack 1")
	})
}
