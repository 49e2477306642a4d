package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/render"
	"github.com/tplsync/tplsync/internal/transform"
	"github.com/tplsync/tplsync/pkg/extension"
)

const (
	// maxLiveObjects bounds one entry of an objects source.
	maxLiveObjects = 10_000
	// settle gathers a burst of changes into one revision, and keeps a watch that
	// ends at once from becoming a loop.
	settle = 250 * time.Millisecond
)

type identity struct {
	kind            schema.GroupKind
	namespace, name string
}

// resolveLive lists the objects anew for every revision, and watches only to
// learn when. The server checks a watch's rights just once, so content taken
// from it would go on flowing after they were revoked.
func (p *Pipeline) resolveLive(ctx context.Context, sub *v1alpha1.Subscription, moved func()) (Revision, error) {
	client, err := dynamic.NewForConfig(p.accounts.Config(sub))
	if err != nil {
		return Revision{}, readFault("source.objects", err)
	}
	var (
		copies    []*unstructured.Unstructured
		versions  []string
		originals = map[identity]bool{}
	)
	for i, pick := range sub.Spec.Source.Objects {
		objects, fault := p.follow(ctx, client, sub.Namespace, pick, moved)
		if fault != nil {
			fault.Message = fmt.Sprintf("source.objects[%d]: %s", i, fault.Message)
			return Revision{}, fault
		}
		for _, object := range objects {
			id := identity{object.GroupVersionKind().GroupKind(), object.GetNamespace(), object.GetName()}
			if originals[id] || isCopy(&object, sub) {
				continue
			}
			originals[id] = true
			template := transform.Template(&object)
			template.SetNamespace("")
			copies, versions = append(copies, template), append(versions, versionOf(&object, template))
		}
	}
	return Revision{
		Name:      "objects@" + Digest(versions)[:shortDigest],
		load:      func(context.Context) (render.Result, error) { return render.Result{Objects: copies}, nil },
		originals: originals,
	}, nil
}

// follow lists what pick names, and calls moved after the next change to it.
func (p *Pipeline) follow(ctx context.Context, client dynamic.Interface, namespace string, pick v1alpha1.ObjectsSource, moved func()) ([]unstructured.Unstructured, *Fault) {
	options, err := listOptions(pick)
	if err != nil {
		return nil, faultf(v1alpha1.ReasonInvalidSpec, "selector: %v", err)
	}
	kind := schema.FromAPIVersionAndKind(pick.APIVersion, pick.Kind)
	mapping, err := p.kinds.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return nil, readFault("discovery", err)
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		namespace = ""
	}
	resource := client.Resource(mapping.Resource).Namespace(namespace)

	listing, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	options.Limit = maxLiveObjects
	list, err := resource.List(listing, options)
	if err != nil {
		return nil, readFault("list", err)
	}
	if list.GetContinue() != "" {
		return nil, faultf(v1alpha1.ReasonSourceTooLarge, "matches over %d objects", maxLiveObjects)
	}

	options.Limit, options.ResourceVersion = 0, list.GetResourceVersion()
	changes, err := resource.Watch(ctx, options)
	if err != nil {
		return nil, readFault("watch", err)
	}
	go awaitChange(ctx, changes, moved)
	return list.Items, nil
}

func listOptions(pick v1alpha1.ObjectsSource) (options metav1.ListOptions, err error) {
	if pick.Name != "" {
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, pick.Name).String()
	}
	if pick.Selector != nil {
		selector, err := metav1.LabelSelectorAsSelector(pick.Selector)
		if err != nil {
			return options, err
		}
		options.LabelSelector = selector.String()
	}
	return options, nil
}

// awaitChange takes the end of a watch for a change too: one may have been missed.
func awaitChange(ctx context.Context, changes watch.Interface, moved func()) {
	<-changes.ResultChan()
	changes.Stop()
	select {
	case <-ctx.Done():
	case <-time.After(settle):
		moved()
	}
}

// isCopy reports whether the object is sub's own work, which a patch may have
// put beside the originals.
func isCopy(object *unstructured.Unstructured, sub *v1alpha1.Subscription) bool {
	host, _ := extension.AnnotationMarker{}.Host(object)
	return host.Namespace == sub.Namespace && host.Name == sub.Name && object.GetAnnotations()[extension.AnnotationSourceUID] != ""
}

// versionOf goes by content, so that a change of status makes no revision. But
// a revision shows in the status, where no hash of a Secret's content may.
func versionOf(live, template *unstructured.Unstructured) string {
	if live.GroupVersionKind().GroupKind() == (schema.GroupKind{Kind: "Secret"}) {
		return string(live.GetUID()) + "/" + live.GetResourceVersion()
	}
	return Digest(template.Object)
}

// spareOriginals refuses a copy that would land on its original: with adopt, the
// original would be recreated for ever, and deleted with the Subscription.
func spareOriginals(templates []*unstructured.Unstructured, originals map[identity]bool, target string) error {
	if len(originals) == 0 {
		return nil
	}
	for _, template := range templates {
		kind, name := template.GroupVersionKind().GroupKind(), template.GetName()
		if originals[identity{kind, cmp.Or(template.GetNamespace(), target), name}] || originals[identity{kind, "", name}] {
			return faultf(v1alpha1.ReasonInvalidSpec, "the copy of %s %s would replace an original: set another targetNamespace, or rename it with a patch", kind.Kind, name)
		}
	}
	return nil
}
