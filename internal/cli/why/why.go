// Package why finds out who manages a live object, from which file and revision, and who last
// changed it. It only reads, with the caller's rights. What it may not read becomes a note.
package why

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/internal/pipeline/release"
)

// maxChain bounds a chain of controllers or of parents, which may be a cycle.
const maxChain = 16

// Answer is what is known of one object.
type Answer struct {
	Object Object `json:"object"`
	// Controllers are the object's controller, that one's, and so on, up to the first that tplsync manages.
	Controllers []Object `json:"controllers,omitempty"`
	// Manager manages the last of the objects. It is nil if tplsync manages none of them.
	Manager *Host `json:"manager,omitempty"`
	// Parents are the host that manages the manager's Subscription, that one's, and so on.
	Parents []Host `json:"parents,omitempty"`
	// Claims are the other hosts that name the last of the objects.
	Claims []Host `json:"claims,omitempty"`

	// Revision is the source's revision that the manager has applied.
	Revision string `json:"revision,omitempty"`
	// Release is the revision of a chart's release, if the host's record was read.
	Release int `json:"release,omitempty"`
	// File is the object's file in FileRevision or, if that is not set, in Revision.
	File         string `json:"file,omitempty"`
	FileRevision string `json:"fileRevision,omitempty"`
	// Change is the entry of the Subscription's history that last changed the object's template.
	Change *v1alpha1.HistoryEntry `json:"change,omitempty"`

	// Notes say what could not be found out, and what else is known.
	Notes []string `json:"notes,omitempty"`
}

// Last returns the end of the chain of controllers.
func (a *Answer) Last() Object {
	if len(a.Controllers) == 0 {
		return a.Object
	}
	return a.Controllers[len(a.Controllers)-1]
}

func (a *Answer) notef(format string, args ...any) {
	a.Notes = append(a.Notes, fmt.Sprintf(format, args...))
}

// Finder answers for the objects of one cluster.
type Finder struct {
	Cluster client.Client
	// Hub has the Subscriptions if Cluster is a member of a fleet. It may be nil.
	Hub client.Reader
	// Records returns the reader of a host's record.
	Records func(Host) (release.Records, error)
}

// Find explains an object. It fails only if that object cannot be read.
func (f Finder) Find(ctx context.Context, kind schema.GroupVersionKind, name client.ObjectKey) (Answer, error) {
	live, err := f.read(ctx, kind, name)
	if err != nil {
		return Answer{}, err
	}
	answer := Answer{Object: objectOf(live)}
	live = f.followControllers(ctx, live, &answer)
	answer.Manager = managerOf(live)
	answer.Claims = claimsOn(live)
	switch {
	case answer.Manager == nil:
		answer.Notes = append(answer.Notes, otherManagers(live)...)
	case answer.Manager.Member != "":
		f.askMember(ctx, live, &answer)
	case answer.Manager.Kind == Subscription:
		askSubscription(ctx, f.Cluster, live, &answer)
	case answer.Manager.Synchronizer == mark.CommandLineID:
		f.askCommandLine(ctx, live, &answer)
	}
	return answer, ctx.Err()
}

// read gets only an object's metadata, so that no value of a Secret is asked for.
func (f Finder) read(ctx context.Context, kind schema.GroupVersionKind, name client.ObjectKey) (*metav1.PartialObjectMetadata, error) {
	live := &metav1.PartialObjectMetadata{}
	live.SetGroupVersionKind(kind)
	err := f.Cluster.Get(ctx, name, live)
	return live, err
}

// followControllers returns the first object of the chain that tplsync manages, or else the last that can be read.
func (f Finder) followControllers(ctx context.Context, live *metav1.PartialObjectMetadata, answer *Answer) *metav1.PartialObjectMetadata {
	for range maxChain {
		reference := metav1.GetControllerOf(live)
		if reference == nil || managerOf(live) != nil {
			break
		}
		controller, err := f.readController(ctx, live.Namespace, *reference)
		if err != nil {
			answer.notef("its controller, the %s %s, cannot be read, and tplsync may manage that: %v", reference.Kind, reference.Name, err)
			break
		}
		if controller == nil {
			answer.notef("its controller, the %s %s, no longer exists", reference.Kind, reference.Name)
			break
		}
		next := objectOf(controller)
		if next.key() == answer.Object.key() || slices.ContainsFunc(answer.Controllers, func(o Object) bool { return o.key() == next.key() }) {
			break
		}
		answer.Controllers = append(answer.Controllers, next)
		live = controller
	}
	return live
}

// readController returns nil if the controller has been deleted or replaced.
// It reads any version, because a reference may name one that is no longer served.
func (f Finder) readController(ctx context.Context, namespace string, reference metav1.OwnerReference) (*metav1.PartialObjectMetadata, error) {
	mapping, err := f.Cluster.RESTMapper().RESTMapping(schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).GroupKind())
	if meta.IsNoMatchError(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	controller, err := f.read(ctx, mapping.GroupVersionKind, client.ObjectKey{Namespace: namespace, Name: reference.Name})
	if err != nil || controller.UID != reference.UID {
		return nil, client.IgnoreNotFound(err)
	}
	return controller, nil
}

func keyOf(live client.Object) mark.Key {
	return mark.Key{GroupKind: live.GetObjectKind().GroupVersionKind().GroupKind(), Namespace: live.GetNamespace(), Name: live.GetName()}
}
