package join

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	rbacv1ac "k8s.io/client-go/applyconfigurations/rbac/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet"
)

const (
	// agentSecret is the Secret among an agent's manifests, and clusterNameKey its key with the member's name.
	agentSecret    = "tplsync-hub"
	clusterNameKey = "cluster-name"
)

// AgentKubeconfig returns the kubeconfig with which an agent reaches the hub, at server if that is
// set. The token is in a separate file, because the agent reads that again when it changes.
func AgentKubeconfig(own *rest.Config, server string) ([]byte, error) {
	hub, err := endpointOf(own, server)
	if err != nil {
		return nil, err
	}
	if !isHTTPS(hub.Server) {
		return nil, errors.New("an agent sends its token over HTTPS only: give the hub's https:// URL with --hub-server")
	}
	return clientcmd.Write(kubeconfigOf("hub", hub, fleet.AgentAccount, &clientcmdapi.AuthInfo{TokenFile: "token"}))
}

// AgentSecret returns the Secret that an agent mounts.
func AgentSecret(name, namespace string, kubeconfig []byte, token string) *corev1ac.SecretApplyConfiguration {
	return corev1ac.Secret(agentSecret, namespace).
		WithData(map[string][]byte{clusterNameKey: []byte(name), "kubeconfig": kubeconfig, "token": []byte(token)})
}

// RegisterEdge creates or updates an edge's MemberCluster.
func RegisterEdge(ctx context.Context, hub client.Client, member Member) (*v1alpha1.MemberCluster, error) {
	cluster := &v1alpha1.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: member.Name}}
	_, err := controllerutil.CreateOrPatch(ctx, hub, cluster, func() error {
		if cluster.Spec.Mode == v1alpha1.ModePush {
			return fmt.Errorf("the hub pushes to the member %s; first set its mode to Pull and remove its kubeconfigSecretRef, or pass --member-context to keep it", member.Name)
		}
		member.applyTo(cluster)
		cluster.Spec.Mode = v1alpha1.ModePull
		return nil
	})
	return cluster, explainNoHub(err)
}

// GrantAgent returns a token with rights in the member's own namespace only. It creates
// one only if there is none, so that joining again leaves no further token behind.
func GrantAgent(ctx context.Context, hub client.Client, cluster *v1alpha1.MemberCluster) (string, error) {
	namespace := fleet.NewNamespace(cluster)
	if err := client.IgnoreAlreadyExists(hub.Create(ctx, namespace)); err != nil {
		return "", err
	}
	if err := hub.Get(ctx, client.ObjectKeyFromObject(namespace), namespace); err != nil {
		return "", err
	}
	if problem := fleet.NamespaceProblem(namespace, cluster); problem != "" {
		return "", errors.New(problem)
	}
	account := corev1ac.ServiceAccount(fleet.AgentAccount, namespace.Name)
	for _, object := range []runtime.ApplyConfiguration{account, agentRole(namespace.Name), agentBinding(namespace.Name)} {
		if err := hub.Apply(ctx, object, fleet.FieldOwner, client.ForceOwnership); err != nil {
			return "", err
		}
	}

	var secrets corev1.SecretList
	err := hub.List(ctx, &secrets, client.InNamespace(namespace.Name), client.MatchingFields{"type": string(corev1.SecretTypeServiceAccountToken)})
	if err != nil {
		return "", err
	}
	if token := newestToken(secrets.Items, *account.UID); token != "" {
		return token, nil
	}
	secret := fleet.NewTokenSecret(cluster.Name, fleet.NewTokenSecretName())
	if err := hub.Create(ctx, secret); err != nil {
		return "", err
	}
	return awaitToken(ctx, hub, client.ObjectKeyFromObject(secret), *account.UID)
}

// newestToken returns the account's token that a renewal revokes last, or "".
func newestToken(secrets []corev1.Secret, account types.UID) string {
	var (
		newest  string
		created metav1.Time
	)
	for _, secret := range secrets {
		token := tokenFor(&secret, account)
		if token != "" && !secret.CreationTimestamp.Before(&created) {
			newest = token
			created = secret.CreationTimestamp
		}
	}
	return newest
}

// tokenFor returns "" for the token of another account, such as a deleted one with the same name.
func tokenFor(secret *corev1.Secret, account types.UID) string {
	token := fleet.TokenIn(secret)
	if fleet.ClaimsOf(token).AccountUID != account {
		return ""
	}
	return token
}

// awaitToken waits until a cluster's token controller has filled a Secret.
func awaitToken(ctx context.Context, cluster client.Client, key client.ObjectKey, account types.UID) (string, error) {
	var token string
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		var secret corev1.Secret
		err := cluster.Get(ctx, key, &secret)
		token = tokenFor(&secret, account)
		return token != "", err
	})
	if err != nil && ctx.Err() != nil {
		return "", fmt.Errorf("%w: the cluster's token controller has put no token into the Secret %s", context.Cause(ctx), key)
	}
	return token, err
}

func agentRole(namespace string) *rbacv1ac.RoleApplyConfiguration {
	rule := func(group, resource string, verbs ...string) *rbacv1ac.PolicyRuleApplyConfiguration {
		return rbacv1ac.PolicyRule().WithAPIGroups(group).WithResources(resource).WithVerbs(verbs...)
	}
	return rbacv1ac.Role(fleet.AgentAccount, namespace).WithRules(
		rule(v1alpha1.GroupVersion.Group, "deliveries", "list", "watch"),
		rule(v1alpha1.GroupVersion.Group, "deliveries/status", "update"),
		// The agent reads payloads, which are immutable, and its next token. It writes state.
		rule("", "secrets", "get", "list", "create", "update"),
		rule("coordination.k8s.io", "leases", "create", "patch").WithResourceNames(fleet.LeaseName),
	)
}

func agentBinding(namespace string) *rbacv1ac.RoleBindingApplyConfiguration {
	return rbacv1ac.RoleBinding(fleet.AgentAccount, namespace).
		WithRoleRef(rbacv1ac.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind("Role").WithName(fleet.AgentAccount)).
		WithSubjects(rbacv1ac.Subject().WithKind(rbacv1.ServiceAccountKind).WithNamespace(namespace).WithName(fleet.AgentAccount))
}
