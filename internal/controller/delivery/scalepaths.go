package delivery

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/internal/kube/capabilities"
)

// usualScalePath is assumed for a kind of an aggregated API server, and if the CRD may not be read.
const usualScalePath = ".spec.replicas"

// scalePathReader finds the field with the replicas of each custom kind that has a scale subresource.
type scalePathReader struct {
	cluster rest.Interface

	mu    sync.Mutex
	known fleet.ScalePaths
	// readAt is when all of the known CRDs were last read.
	readAt time.Time
}

// read returns the paths for a discovery's kinds. A chart may cause a discovery at each
// heartbeat, so a known CRD is read again only after rediscoverEvery, or after expire.
func (r *scalePathReader) read(ctx context.Context, discovered capabilities.Cluster) (fleet.ScalePaths, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	expired := time.Since(r.readAt) > rediscoverEvery
	paths := fleet.ScalePaths{}
	for kind, path := range r.known {
		if discovered.IsUnanswered(kind.Group) {
			paths[kind] = path
		}
	}
	for kind, resource := range discovered.Scalable {
		if isBuiltIn(kind) {
			continue
		}
		path, known := r.known[kind]
		if !known || expired {
			var err error
			path, err = r.readCRD(ctx, resource+"."+kind.Group)
			if err != nil {
				return nil, fmt.Errorf("reading the CRD of %s: %w", kind, err)
			}
		}
		paths[kind] = path
	}
	r.known = paths
	if expired {
		r.readAt = time.Now()
	}
	return paths, nil
}

// expire makes the next read get every CRD again.
func (r *scalePathReader) expire() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.readAt = time.Time{}
}

func isBuiltIn(kind schema.GroupKind) bool { return kind.Group == "" || kind.Group == "apps" }

// readCRD uses a list, because a member's role has no "get".
func (r *scalePathReader) readCRD(ctx context.Context, name string) (string, error) {
	body, err := r.cluster.Get().
		AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").
		Param("fieldSelector", fields.OneTermEqualSelector("metadata.name", name).String()).
		DoRaw(ctx)
	if apierrors.IsForbidden(err) {
		return usualScalePath, nil
	}
	if err != nil {
		return "", err
	}
	var list apiextensionsv1.CustomResourceDefinitionList
	if err := json.Unmarshal(body, &list); err != nil {
		return "", err
	}
	if len(list.Items) == 0 {
		return usualScalePath, nil
	}
	return scalePathOf(list.Items[0].Spec.Versions), nil
}

// scalePathOf prefers the stored version, if the versions differ.
func scalePathOf(versions []apiextensionsv1.CustomResourceDefinitionVersion) string {
	path := usualScalePath
	for _, version := range versions {
		if version.Subresources == nil || version.Subresources.Scale == nil {
			continue
		}
		path = version.Subresources.Scale.SpecReplicasPath
		if version.Storage {
			break
		}
	}
	return path
}
