package synchronizer_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/pkg/extension"
	"github.com/tplsync/tplsync/pkg/report"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

// A program with no manager applies one order, and prints what happened.
func Example() {
	sync, err := synchronizer.New(ctrl.GetConfigOrDie(), synchronizer.Options{ID: "shop-tool", Namespace: "shop", OneShot: true})
	if err != nil {
		log.Print(err)
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- sync.Start(ctx) }()

	result, err := sync.Submit(ctx, synchronizer.Order{
		Host: synchronizer.Host{Namespace: "shop", Name: "web"},
		Templates: []client.Object{
			&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "greeting"}, Data: map[string]string{"text": "hello"}},
		},
		Wait: synchronizer.WaitForApplied,
	})
	for _, object := range result.Objects {
		fmt.Println(object.Action, object, object.Message)
	}
	if err != nil {
		fmt.Println("may pass by itself:", report.IsPassing(err))
	}

	stop()
	if err := errors.Join(err, <-stopped); err != nil {
		log.Print(err)
	}
}

// An operator runs the synchronizer in its manager, and leaves one more field to the cluster.
func ExampleAdd() {
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{})
	if err != nil {
		log.Fatal(err)
	}
	_, err = synchronizer.Add(mgr, synchronizer.Options{
		ID:        "shop-operator",
		Namespace: "shop-system",
		Hooks: extension.Hooks{Retain: []extension.Rule{{
			Kind: schema.GroupKind{Group: "db.example", Kind: "Database"},
			Path: ".spec.endpoint",
			When: extension.Injected,
		}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(mgr.Start(ctrl.SetupSignalHandler()))
}
