package join

import (
	"cmp"
	"errors"
	"fmt"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet"
)

const (
	// annotationClusterID on a MemberCluster says which cluster was joined under its name.
	annotationClusterID = "tplsync.io/cluster-id"
	// labelKubeconfigOf marks a Secret that join has written. Its value is the member's name.
	labelKubeconfigOf = "tplsync.io/kubeconfig-of"
)

// kubeconfigSecret names the Secret that join writes in the manager's namespace.
func kubeconfigSecret(member string) string { return memberAccount + "-" + member }

// decision is how a cluster is to be joined.
type decision struct {
	// endpoint is where the hub will reach it.
	endpoint *clientcmdapi.Cluster
	warnings []string
}

// decide refuses a join that would harm another member, or else chooses the address. It makes no request.
func decide(o PushOptions, s *survey) (decision, error) {
	if err := checkCluster(o, s); err != nil {
		return decision{}, err
	}
	if err := checkName(o, s); err != nil {
		return decision{}, err
	}
	endpoint, err := endpointOf(o.ClusterConfig, o.Server)
	if err != nil {
		return decision{}, err
	}

	d := decision{endpoint: endpoint}
	existing := s.member(o.Member.Name)
	stored := s.accessTo(existing).endpoint
	if stored != nil && o.Server == "" && !o.Replace && !sameServer(stored.Server, endpoint.Server) {
		d.endpoint = stored
		d.warn("the hub keeps its address for %s, which is not that of the context; --member-server changes it", o.Member.Name)
	}
	if stored != nil && !o.Replace && sameServer(stored.Server, d.endpoint.Server) {
		d.endpoint.ProxyURL = stored.ProxyURL
		d.endpoint.TLSServerName = cmp.Or(d.endpoint.TLSServerName, stored.TLSServerName)
	}
	if !isHTTPS(d.endpoint.Server) {
		return decision{}, errors.New("the hub sends its token over HTTPS only: give the member's https:// URL, without a user, with --member-server")
	}
	if d.endpoint.InsecureSkipTLSVerify {
		d.warn("the hub will not verify the member's certificate, because the kubeconfig has insecure-skip-tls-verify")
	}
	if o.ClusterConfig.Proxy != nil && d.endpoint.ProxyURL == "" {
		d.warn("the hub will connect without the context's proxy-url")
	}
	if existing != nil && existing.Spec.KubeconfigSecretRef.Name != kubeconfigSecret(o.Member.Name) {
		d.warn("%s no longer uses the Secret %s/%s, which is left as it is", o.Member.Name, o.Namespace, existing.Spec.KubeconfigSecretRef.Name)
	}
	return d, nil
}

func (d *decision) warn(format string, args ...any) {
	d.warnings = append(d.warnings, fmt.Sprintf(format, args...))
}

// checkCluster refuses a cluster that has another part in the fleet.
func checkCluster(o PushOptions, s *survey) error {
	if s.clusterID == s.hubID && !o.AllowHub {
		return errors.New("--member-context leads to the hub itself: choose the hub with --context, or pass --allow-hub to make it its own member")
	}
	for _, other := range s.members {
		if other.Name != o.Member.Name && isJoiningCluster(&other, o, s) {
			return fmt.Errorf("this cluster is already the member %s: use that name, or delete that MemberCluster first", other.Name)
		}
	}
	for _, namespace := range s.boundNamespaces {
		if namespace != o.Namespace {
			return fmt.Errorf("the member's ClusterRoleBinding %s serves an account in the namespace %s, which would lose its rights: "+
				"if no hub or agent uses that account, delete the binding", memberAccount, namespace)
		}
	}
	return nil
}

// checkName refuses a name that is taken.
func checkName(o PushOptions, s *survey) error {
	name := o.Member.Name
	if secret := s.secrets[kubeconfigSecret(name)]; secret != nil && secret.Labels[labelKubeconfigOf] != name {
		return fmt.Errorf("the hub has a Secret %s/%s that join did not write: delete it, or choose another name", o.Namespace, secret.Name)
	}
	existing := s.member(name)
	switch {
	case existing == nil:
		return nil
	case existing.DeletionTimestamp != nil:
		return fmt.Errorf("the member %s is being deleted", name)
	case existing.Spec.Mode == v1alpha1.ModePull:
		return fmt.Errorf("the member %s is an edge: choose another name, or first stop its agent, and give its MemberCluster the mode Push and any kubeconfigSecretRef", name)
	case o.Replace || isJoiningCluster(existing, o, s):
		return nil
	case existing.Annotations[annotationClusterID] != "":
		return fmt.Errorf("the member %s is another cluster: choose another name, or pass --replace if this cluster takes its place", name)
	case s.accessTo(existing).endpoint != nil:
		return fmt.Errorf("the member %s has another address and token, so it may be another cluster: choose another name, or pass --replace", name)
	}
	// Its kubeconfig is missing or unusable, so the name stands for no cluster.
	return nil
}

// isJoiningCluster reports whether a member is known to be the cluster that is being joined. A member
// that was added by hand is recognized by its token or its address. Its token is sent nowhere.
func isJoiningCluster(member *v1alpha1.MemberCluster, o PushOptions, s *survey) bool {
	if member.Spec.Mode == v1alpha1.ModePull && member.Name == s.agent {
		return true
	}
	if id := member.Annotations[annotationClusterID]; id != "" {
		return id == string(s.clusterID)
	}
	stored := s.accessTo(member)
	if stored.endpoint == nil {
		return false
	}
	if s.accountUID != "" && fleet.ClaimsOf(stored.token).AccountUID == s.accountUID {
		return true
	}
	return sameServer(stored.endpoint.Server, cmp.Or(o.Server, o.ClusterConfig.Host))
}
