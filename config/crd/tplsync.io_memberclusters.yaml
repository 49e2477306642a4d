---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: memberclusters.tplsync.io
spec:
  group: tplsync.io
  names:
    categories:
    - tplsync
    kind: MemberCluster
    listKind: MemberClusterList
    plural: memberclusters
    singular: membercluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.conditions[?(@.type=="Reachable")].status
      name: Reachable
      type: string
    - jsonPath: .spec.unschedulable
      name: Cordoned
      type: boolean
    - jsonPath: .spec.drain
      name: Drain
      priority: 1
      type: boolean
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .status.lastContact
      name: Contact
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Reachable")].message
      name: Status
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          MemberCluster is a cluster that Subscriptions can be placed on. The cluster that
          has this resource is the hub. Deleting it makes the hub forget the member, and
          deletes nothing on the member.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec is the desired state.
            properties:
              drain:
                description: Drain also moves what those fields have given it to other
                  members.
                type: boolean
              kubeconfigSecretRef:
                description: |-
                  KubeconfigSecretRef names a Secret in the manager's namespace, with a
                  kubeconfig under the key "value".
                properties:
                  name:
                    description: Name is the object's name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  namespace:
                    description: |-
                      Namespace is allowed only in dependsOn, and only if the Subscription's account may
                      get that Subscription. The default is the Subscription's own namespace.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: the Secret must be in the manager's namespace
                  rule: '!has(self.__namespace__)'
              mode:
                description: |-
                  Mode is Push if the hub connects to the member's API server, or Pull if an agent
                  on the member connects to the hub.
                enum:
                - Push
                - Pull
                type: string
              namespaceSelector:
                description: |-
                  NamespaceSelector selects the namespaces whose Subscriptions may use this member,
                  besides the manager's namespace. An empty selector selects all.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              unschedulable:
                description: |-
                  Unschedulable keeps the member from being chosen by placement.count, and from getting
                  more replicas by placement.replicas. It keeps what it has.
                type: boolean
            required:
            - mode
            type: object
            x-kubernetes-validations:
            - message: Push needs kubeconfigSecretRef, and Pull takes none
              rule: (self.mode == 'Push') == has(self.kubeconfigSecretRef)
          status:
            description: Status is the observed state.
            properties:
              agentVersion:
                description: AgentVersion is the version of tplsync that the member's
                  agent runs.
                type: string
              conditions:
                description: Conditions has one condition, Reachable.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lastContact:
                description: |-
                  LastContact is the time of the last heartbeat. While the member is reachable, it
                  may be up to a minute out of date.
                format: date-time
                type: string
              namespace:
                description: |-
                  Namespace is the member's namespace on the hub. It is set once that namespace is
                  ready.
                type: string
              room:
                description: |-
                  Room is not set if the member has not reported it. It follows a change of the Nodes
                  within a heartbeat, and the Pods once it is off by more than 5%.
                properties:
                  cpu:
                    anyOf:
                    - type: integer
                    - type: string
                    description: CPU is the free processor time.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  memory:
                    anyOf:
                    - type: integer
                    - type: string
                    description: Memory is the free memory.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  pods:
                    description: Pods is how many more Pods the Nodes take.
                    format: int64
                    type: integer
                required:
                - cpu
                - memory
                - pods
                type: object
              roomProblem:
                description: RoomProblem says why a member that has been in contact
                  reports no room.
                type: string
              token:
                description: Token is set for an edge whose agent renews its token.
                properties:
                  offer:
                    description: Offer is set during a renewal.
                    properties:
                      secretName:
                        description: SecretName names the token.
                        type: string
                      time:
                        description: Time is when it was offered.
                        format: date-time
                        type: string
                    required:
                    - secretName
                    - time
                    type: object
                  secretName:
                    description: SecretName names the token that the agent has stored
                      and uses.
                    type: string
                  since:
                    description: Since is when the hub first saw the agent use it.
                    format: date-time
                    type: string
                required:
                - secretName
                - since
                type: object
              version:
                description: Version is the member's version of Kubernetes.
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name must have at most 48 characters, and no dot
          rule: self.metadata.name.size() <= 48 && !self.metadata.name.contains('.')
    served: true
    storage: true
    subresources:
      status: {}
