// Package config embeds the manifests that install the manager.
package config

import (
	"embed"
	"io/fs"
)

// The namespace and the image that the manifests name.
const (
	Namespace = "tplsync-system"
	Image     = "tplsync"
)

//go:embed kustomization.yaml crd manager rbac
var files embed.FS

// FS returns the manifests, with a Kustomization at the root.
func FS() fs.FS { return files }
