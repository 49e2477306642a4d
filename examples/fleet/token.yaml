# Apply this on a member that is to be pushed to, after config/member. The cluster fills in a token that does not expire.
apiVersion: v1
kind: Secret
metadata:
  name: tplsync-member
  namespace: tplsync-system
  annotations: {kubernetes.io/service-account.name: tplsync-member}
type: kubernetes.io/service-account-token
