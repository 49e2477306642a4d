package join

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet"
	"github.com/tplsync/tplsync/pkg/report"
)

// PushOptions describes a cluster that the hub is to push to.
type PushOptions struct {
	Member Member
	// Hub and Cluster act as the caller. ClusterConfig is the config of Cluster.
	Hub, Cluster  client.Client
	ClusterConfig *rest.Config
	// Namespace is the manager's on the hub, and the account's on the member.
	Namespace string
	// Account is config/member, rendered for Namespace.
	Account []*unstructured.Unstructured
	// Server is the cluster's URL as the hub sees it. If empty, it is the stored one, or else the caller's.
	Server string
	// Replace lets the name stand for this cluster instead of another. AllowHub lets the cluster be the hub.
	Replace, AllowHub bool
}

// Push is the join of a pushed member.
type Push struct {
	options  PushOptions
	survey   survey
	decision decision
	// kubeconfig and registered are as Run has stored them.
	kubeconfig []byte
	registered *v1alpha1.MemberCluster
}

// PreparePush reads both clusters, and makes a dry run of each write. It changes nothing.
func PreparePush(ctx context.Context, options PushOptions) (*Push, error) {
	p := &Push{options: options}
	if err := p.survey.readHub(ctx, options.Hub, options.Namespace); err != nil {
		return nil, fmt.Errorf("on the hub: %w", err)
	}
	if err := p.survey.readCluster(ctx, options.Cluster, options.Namespace); err != nil {
		return nil, fmt.Errorf("on the member: %w", err)
	}
	var err error
	p.decision, err = decide(options, &p.survey)
	if err != nil {
		return nil, err
	}
	if err := p.dryRun(ctx); err != nil {
		return nil, fmt.Errorf("nothing was changed, because a dry run failed %w", err)
	}
	return p, nil
}

// Server returns the URL at which the hub is to reach the member.
func (p *Push) Server() string { return p.decision.endpoint.Server }

// Warnings returns what the user may not expect.
func (p *Push) Warnings() []string { return p.decision.warnings }

func (p *Push) dryRun(ctx context.Context) error {
	for _, object := range p.memberObjects() {
		// An object may need the namespace or the role before it. The server checks rights before it finds them missing.
		if _, err := planApply(ctx, p.options.Cluster, object); err != nil && !apierrors.IsNotFound(err) {
			return failed(onMember, object.GetKind(), object, err)
		}
	}
	kubeconfig, err := p.kubeconfigWith(p.survey.accessTo(p.survey.member(p.options.Member.Name)).token)
	if err != nil {
		return err
	}
	_, err = p.register(ctx, client.NewDryRunClient(p.options.Hub), kubeconfig)
	return err
}

// Run writes what differs, first on the member and then on the hub. After an error, it returns what it got to.
func (p *Push) Run(ctx context.Context) ([]Change, error) {
	changes, token, err := p.install(ctx)
	if err != nil {
		return changes, err
	}
	p.kubeconfig, err = p.kubeconfigWith(token)
	if err != nil {
		return changes, err
	}
	hubChanges, err := p.register(ctx, p.options.Hub, p.kubeconfig)
	if err == nil {
		err = p.ownKubeconfig(ctx, &hubChanges[0])
	}
	return append(changes, hubChanges...), err
}

// memberObjects returns the account's objects, and a Secret for its token. A token
// in a Secret does not expire, whatever limit the member sets on others.
func (p *Push) memberObjects() []*unstructured.Unstructured {
	secret := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Secret", "type": string(corev1.SecretTypeServiceAccountToken)}}
	secret.SetNamespace(p.options.Namespace)
	secret.SetName(memberAccount)
	secret.SetAnnotations(map[string]string{corev1.ServiceAccountNameKey: memberAccount})
	objects := append(slices.Clone(p.options.Account), secret)
	// The namespace comes before its objects, and the roles before their bindings.
	rank := map[string]int{"Namespace": -1, "ClusterRoleBinding": 1, "RoleBinding": 1, "Secret": 2}
	slices.SortStableFunc(objects, func(a, b *unstructured.Unstructured) int { return rank[a.GetKind()] - rank[b.GetKind()] })
	return objects
}

// install returns the token of the hub's account on the member.
func (p *Push) install(ctx context.Context) ([]Change, string, error) {
	var changes []Change
	for _, object := range p.memberObjects() {
		action, err := apply(ctx, p.options.Cluster, object)
		if err != nil {
			return changes, "", failed(onMember, object.GetKind(), object, err)
		}
		changes = append(changes, changeOf(onMember, object.GroupVersionKind(), object, action))
	}
	key := client.ObjectKey{Namespace: p.options.Namespace, Name: memberAccount}
	var account corev1.ServiceAccount
	if err := p.options.Cluster.Get(ctx, key, &account); err != nil {
		return changes, "", fmt.Errorf("on the member: %w", err)
	}
	token, err := awaitToken(ctx, p.options.Cluster, key, account.UID)
	if err != nil {
		return changes, "", fmt.Errorf("on the member: %w", err)
	}
	return changes, token, nil
}

func (p *Push) kubeconfigWith(token string) ([]byte, error) {
	return clientcmd.Write(kubeconfigOf(p.options.Member.Name, p.decision.endpoint, memberAccount, &clientcmdapi.AuthInfo{Token: token}))
}

// register writes the Secret before the MemberCluster, so that the hub never lacks the Secret that a member names.
func (p *Push) register(ctx context.Context, hub client.Client, kubeconfig []byte) ([]Change, error) {
	name := p.options.Member.Name
	secret := p.secret()
	result, err := controllerutil.CreateOrUpdate(ctx, hub, secret, func() error {
		if p.survey.member(name) == nil {
			secret.OwnerReferences = nil // They name a deleted member, with which the Secret would be collected.
		}
		metav1.SetMetaDataLabel(&secret.ObjectMeta, labelKubeconfigOf, name)
		secret.Data = map[string][]byte{fleet.KubeconfigKey: kubeconfig}
		return nil
	})
	if err != nil {
		return nil, failed(onHub, "Secret", secret, err)
	}
	changes := []Change{changeOf(onHub, corev1.SchemeGroupVersion.WithKind("Secret"), secret, actionOf(result))}

	cluster := &v1alpha1.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
	result, err = controllerutil.CreateOrPatch(ctx, hub, cluster, func() error {
		if seen := p.survey.member(name); cluster.UID != "" && (seen == nil || seen.UID != cluster.UID) {
			return errors.New("another command has just created it")
		}
		p.options.Member.applyTo(cluster)
		metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, annotationClusterID, string(p.survey.clusterID))
		cluster.Spec.Mode = v1alpha1.ModePush
		cluster.Spec.KubeconfigSecretRef = &v1alpha1.LocalReference{Name: secret.Name}
		return nil
	})
	if err != nil {
		return changes, failed(onHub, "MemberCluster", cluster, err)
	}
	p.registered = cluster
	return append(changes, changeOf(onHub, v1alpha1.GroupVersion.WithKind("MemberCluster"), cluster, actionOf(result))), nil
}

// ownKubeconfig has the Secret deleted with its MemberCluster. change is what has become of the Secret so far.
func (p *Push) ownKubeconfig(ctx context.Context, change *Change) error {
	secret := p.secret()
	result, err := controllerutil.CreateOrUpdate(ctx, p.options.Hub, secret, func() error {
		if secret.UID == "" {
			return errors.New("it has just been deleted")
		}
		return controllerutil.SetOwnerReference(p.registered, secret, p.options.Hub.Scheme())
	})
	if err != nil {
		return failed(onHub, "Secret", secret, err)
	}
	if change.Action == report.Unchanged {
		change.Action = actionOf(result)
	}
	return nil
}

func (p *Push) secret() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: p.options.Namespace, Name: kubeconfigSecret(p.options.Member.Name)}}
}

func actionOf(result controllerutil.OperationResult) report.Action {
	switch result {
	case controllerutil.OperationResultNone:
		return report.Unchanged
	case controllerutil.OperationResultCreated:
		return report.Created
	}
	return report.Updated
}
