package live

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/base/digest"
	"github.com/tplsync/tplsync/internal/base/failure"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/internal/pipeline/route"
	"github.com/tplsync/tplsync/internal/render/transform"
	"github.com/tplsync/tplsync/pkg/extension"
)

var (
	podKind    = schema.GroupKind{Kind: "Pod"}
	secretKind = schema.GroupKind{Kind: "Secret"}
)

// copier fills a Snapshot.
type copier struct {
	lister Lister
	sub    *v1alpha1.Subscription
	// router is nil without placement.clustersFrom.
	router   *route.Router
	snapshot *Snapshot
}

// copySelected copies the objects of one entry of source.objects.
func (c copier) copySelected(ctx context.Context, query v1alpha1.ObjectsSource, filter transform.Filter) error {
	objects, err := c.lister.List(ctx, query, func(string) bool { return true })
	if err != nil {
		return err
	}
	templates, err := c.copyFiltered(objects, filter)
	c.snapshot.Templates = append(c.snapshot.Templates, templates...)
	return err
}

// copyFiltered returns the copies that pass the filter.
func (c copier) copyFiltered(objects []unstructured.Unstructured, filter transform.Filter) ([]*unstructured.Unstructured, error) {
	naming := transform.Naming{DefaultNamespace: cmp.Or(c.sub.Spec.TargetNamespace, c.sub.Namespace)}
	templates, err := transform.ApplyFilter(c.copyAll(objects), filter, naming)
	return templates, failure.Default(err, v1alpha1.ReasonInvalidSpec, failure.Terminal)
}

// copyDependencies copies the objects of one kind that the templates so far use, and
// notes those that are missing. It lists the kind once, however many objects there are.
func (c copier) copyDependencies(ctx context.Context, kind string, filter transform.Filter) error {
	required := usedNames(c.snapshot.Templates, kind)
	if len(required) == 0 {
		return nil
	}
	isUsed := func(name string) bool {
		_, found := required[name]
		return found
	}
	objects, err := c.lister.List(ctx, v1alpha1.ObjectsSource{APIVersion: "v1", Kind: kind}, isUsed)
	if err != nil {
		return err
	}
	templates, err := c.copyFiltered(objects, filter)
	if err != nil {
		return err
	}
	for _, template := range templates {
		c.snapshot.OriginalOf(template).IsDependency = true
		c.snapshot.Templates = append(c.snapshot.Templates, route.AsDependency(template))
	}
	for _, name := range slices.Sorted(maps.Keys(required)) {
		id := route.Identity{Kind: schema.GroupKind{Kind: kind}, Name: name}
		if required[name] && c.snapshot.originals[id] == nil {
			c.snapshot.Notes = append(c.snapshot.Notes, fmt.Sprintf("the dependency %s %s does not exist", kind, name))
		}
	}
	return nil
}

// usedNames returns the names of the objects of one kind that the templates use. The
// value is true if some use of the object is not optional.
func usedNames(templates []*unstructured.Unstructured, kind string) map[string]bool {
	required := map[string]bool{}
	for _, template := range templates {
		for _, use := range transform.Uses(template) {
			if use.Kind == kind {
				required[use.Name] = required[use.Name] || !use.Optional
			}
		}
	}
	return required
}

// copyAll records each new object as an original, and returns the copies.
func (c copier) copyAll(objects []unstructured.Unstructured) []*unstructured.Unstructured {
	var templates []*unstructured.Unstructured
	for i := range objects {
		object := &objects[i]
		id := route.Identity{Kind: kindOf(object), Name: object.GetName()}
		if c.snapshot.originals[id] != nil || c.isOwnCopy(object) || c.isTerminatingPod(object) || isHistory(object) {
			continue
		}
		template := transform.Template(object)
		template.SetNamespace("")
		c.snapshot.originals[id] = c.recordOriginal(object, template)
		templates = append(templates, template)
	}
	return templates
}

// recordOriginal describes an object, and adds to the snapshot's Versions. Those are
// hashed into the revision, which the status shows, so a Secret's content stays out.
func (c copier) recordOriginal(object, template *unstructured.Unstructured) *Original {
	isSecret := kindOf(object) == secretKind
	original := &Original{Namespace: object.GetNamespace()}
	if isSecret {
		original.Version = string(object.GetUID()) + "/" + object.GetResourceVersion()
	} else {
		// The copy has no status, so a change of status makes no new revision.
		original.Version = digest.Of(template.Object)
	}
	c.snapshot.Versions = append(c.snapshot.Versions, original.Version)

	if c.router != nil {
		// Route the original, because the copy of a Pod has lost its node.
		original.Destination = c.router.Route(object)
		if !isSecret {
			c.snapshot.Versions = append(c.snapshot.Versions, fmt.Sprint(original.Destination))
		}
	}
	return original
}

// isOwnCopy reports whether the Subscription itself created the object. A patch can
// put copies beside their originals, and they must not be copied in turn.
func (c copier) isOwnCopy(object *unstructured.Unstructured) bool {
	host, _ := extension.AnnotationMarker{}.Host(object)
	isOwn := host.Namespace == c.sub.Namespace && host.Name == c.sub.Name
	return isOwn && object.GetAnnotations()[extension.AnnotationSourceUID] != ""
}

// isTerminatingPod reports whether a routed Pod is being deleted. Such a Pod counts as
// gone, because the hub has no kubelet to finish deleting a Pod that is bound to a member.
func (c copier) isTerminatingPod(object *unstructured.Unstructured) bool {
	return c.router != nil && kindOf(object) == podKind && object.GetDeletionTimestamp() != nil
}

// isHistory reports whether an object is a part of a Subscription's history. Copying one would
// be a change, which would add another.
func isHistory(object *unstructured.Unstructured) bool {
	return kindOf(object) == secretKind && object.Object["type"] == mark.HistorySecretType
}

func kindOf(object *unstructured.Unstructured) schema.GroupKind {
	return object.GroupVersionKind().GroupKind()
}
