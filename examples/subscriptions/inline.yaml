# The objects are in the Subscription itself.
apiVersion: tplsync.io/v1alpha1
kind: Subscription
metadata:
  name: greeting
  namespace: team-a
spec:
  serviceAccountName: deployer
  source:
    inline:
    - apiVersion: v1
      kind: ConfigMap
      metadata:
        name: greeting
      data:
        text: hello
