---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: deliveries.tplsync.io
spec:
  group: tplsync.io
  names:
    categories:
    - tplsync
    kind: Delivery
    listKind: DeliveryList
    plural: deliveries
    singular: delivery
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.revision
      name: Revision
      type: string
    - jsonPath: .status.receivedRevision
      name: Received
      type: string
    - jsonPath: .status.conditions[?(@.type=="Applied")].status
      name: Applied
      type: string
    - jsonPath: .status.conditions[?(@.type=="Healthy")].status
      name: Healthy
      type: string
    - jsonPath: .spec.remove
      name: Remove
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Delivery tells one member cluster to apply the objects of one Subscription. The
          hub writes its spec, in the member's namespace on the hub, and the member writes
          its status. Deleting a Delivery by hand deletes nothing on the member.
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
            description: Spec is written by the hub.
            properties:
              adopt:
                description: Adopt is copied from the Subscription.
                type: boolean
              drift:
                description: Drift is copied from the Subscription.
                enum:
                - Heal
                - Report
                type: string
              feedback:
                description: Feedback is copied from the Subscription.
                items:
                  description: FeedbackRule brings one value from each of some live
                    objects on the members to the hub.
                  properties:
                    name:
                      description: Name is what the status calls the value.
                      maxLength: 63
                      pattern: ^[a-zA-Z][-_a-zA-Z0-9]*$
                      type: string
                    target:
                      description: |-
                        Target selects up to 10 of the Subscription's objects on each member. It needs a kind
                        or a group that no Secret matches. Its fields may be regular expressions, as in rules.
                      minProperties: 1
                      properties:
                        annotationSelector:
                          description: AnnotationSelector selects by annotations,
                            in the syntax of labelSelector.
                          maxLength: 1024
                          minLength: 1
                          type: string
                        group:
                          description: Group is an API group. "" is the core group.
                            If it is omitted, any group matches.
                          maxLength: 253
                          pattern: ^[^/ A-Z]*$
                          type: string
                        kind:
                          description: Kind is the object's kind, such as Deployment.
                          maxLength: 253
                          minLength: 1
                          type: string
                        labelSelector:
                          description: LabelSelector selects by labels, as in "tier
                            in (web,api),!canary".
                          maxLength: 1024
                          minLength: 1
                          type: string
                        labels:
                          additionalProperties:
                            type: string
                          description: Labels must all be on the object, with these
                            values.
                          maxProperties: 64
                          minProperties: 1
                          type: object
                        name:
                          description: Name is the object's name.
                          maxLength: 1024
                          minLength: 1
                          type: string
                        namespace:
                          description: Namespace is the object's namespace, or targetNamespace
                            if the object names none.
                          maxLength: 1024
                          minLength: 1
                          type: string
                        version:
                          description: Version is the version of the object's API,
                            such as v1.
                          maxLength: 253
                          pattern: ^[^/ ]+$
                          type: string
                      type: object
                    value:
                      description: Value is a CEL expression over the live object,
                        "object".
                      maxLength: 4096
                      minLength: 1
                      type: string
                  required:
                  - name
                  - target
                  - value
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-type: atomic
              holdPrunes:
                description: |-
                  HoldPrunes tells the member not to delete any object yet. If the member reports
                  PruneHeld, the hub clears this field once other Subscriptions have had the chance
                  to take over the objects.
                type: boolean
              input:
                description: Input is a digest of all other inputs that the objects
                  were rendered from.
                type: string
              notes:
                description: Notes say what rendering left out.
                items:
                  type: string
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              payload:
                description: Payload names the Secrets that contain the objects.
                properties:
                  chart:
                    description: Chart is set if the Secrets contain a chart, which
                      the member renders, instead of objects.
                    type: boolean
                  name:
                    description: Name is the common prefix of the Secrets' names.
                    type: string
                  parts:
                    description: Parts is the number of Secrets.
                    format: int32
                    minimum: 1
                    type: integer
                required:
                - name
                - parts
                type: object
              prune:
                description: Prune is copied from the Subscription.
                enum:
                - AfterSuccess
                - AfterHealthy
                - DespiteFailures
                - Never
                type: string
              recreate:
                description: Recreate is copied from the Subscription.
                type: boolean
              remove:
                description: |-
                  Remove tells the member to delete or release all of the Subscription's objects. A
                  member never does so unless this field is set.
                enum:
                - Delete
                - Release
                type: string
              retryHooks:
                description: |-
                  RetryHooks tells the member to run a failed hook again when it takes this payload,
                  or this removal, and to heal once if Drift is Report. The hub sets it after a request to sync.
                type: boolean
              revision:
                description: Revision is the revision of the source.
                type: string
              rollback:
                description: |-
                  Rollback tells the member that its chart returns to an earlier revision, so that it
                  runs the rollback hooks and keeps the values that the chart has generated.
                type: boolean
              serviceAccountName:
                description: |-
                  ServiceAccountName is the ServiceAccount to use on the member, in the
                  Subscription's namespace. It is empty for a privileged Subscription.
                type: string
              share:
                description: Share is set if the Subscription has placement.count
                  or placement.replicas.
                properties:
                  divided:
                    description: |-
                      Divided is set if the Subscription has placement.replicas. The member then refuses
                      an order with a workload that is not in Workloads.
                    type: boolean
                  vacate:
                    description: Vacate tells the member to delete all objects but
                      the claims, since the others have moved.
                    type: boolean
                  workloads:
                    description: Workloads has the member's number of replicas of
                      each workload.
                    items:
                      description: WorkloadShare is one member's part of a workload's
                        replicas.
                      properties:
                        group:
                          description: Group is the workload's API group.
                          type: string
                        kind:
                          description: Kind is the workload's kind.
                          type: string
                        name:
                          description: Name is the workload's name.
                          type: string
                        namespace:
                          description: Namespace is the workload's namespace.
                          type: string
                        replicas:
                          description: Replicas is the number that this member runs.
                          format: int32
                          type: integer
                        total:
                          description: Total is the number that all members run together.
                          format: int32
                          type: integer
                      required:
                      - kind
                      - name
                      - namespace
                      - replicas
                      - total
                      type: object
                    maxItems: 1000
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              skipHooks:
                description: SkipHooks tells the member to remove the objects without
                  running the delete hooks.
                type: boolean
              state:
                description: State is set if the Subscription has state rules.
                properties:
                  entries:
                    description: |-
                      Entries is the number of saved states that the role Restore must find in the
                      Delivery's namespace.
                    format: int32
                    type: integer
                  epoch:
                    description: Epoch increases each time the objects are sent to
                      another member.
                    format: int64
                    type: integer
                  role:
                    description: Role is the member's current task.
                    enum:
                    - Run
                    - Hold
                    - Restore
                    - Retire
                    type: string
                  rules:
                    description: Rules are copied from the Subscription's spec.state.
                    items:
                      description: StateRule names state that a controller keeps in
                        the status of its objects.
                      properties:
                        finalizers:
                          description: |-
                            Finalizers are removed from the old object after a migration, so that deleting it
                            does not destroy the resources that it manages.
                          items:
                            maxLength: 317
                            type: string
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: set
                        hold:
                          description: Hold says how to pause the objects' controller
                            during a migration.
                          properties:
                            annotation:
                              description: Annotation is the annotation's key.
                              maxLength: 317
                              pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              type: string
                            quiet:
                              default: 10s
                              description: |-
                                Quiet is how long the state of a paused object must stay unchanged to count as
                                final. It must be longer than any operation that the controller may have in
                                progress.
                              maxLength: 32
                              pattern: ^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$
                              type: string
                            value:
                              default: "true"
                              description: Value is the annotation's value.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - annotation
                          type: object
                        path:
                          description: Path is the field that contains the state,
                            such as ".status.state".
                          maxLength: 512
                          pattern: ^\.status([.\[].+)?$
                          type: string
                        purpose:
                          description: |-
                            Purpose is the path of a field, such as ".spec.purpose". State is restored only to
                            an object that has the same value in that field as the object that it was saved
                            from.
                          maxLength: 512
                          type: string
                        scope:
                          description: Scope says which objects the rule covers. The
                            default is Delivered.
                          enum:
                          - Delivered
                          - Namespace
                          type: string
                        secrets:
                          description: |-
                            Secrets are the paths of fields that name Secrets in the object's namespace, such as
                            ".status.resources[*].name". Those Secrets are saved and restored with the state.
                          items:
                            maxLength: 512
                            minLength: 1
                            type: string
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: atomic
                        target:
                          description: Target selects the objects. The first rule
                            that matches an object applies to it.
                          minProperties: 1
                          properties:
                            annotationSelector:
                              description: AnnotationSelector selects by annotations,
                                in the syntax of labelSelector.
                              maxLength: 1024
                              minLength: 1
                              type: string
                            group:
                              description: Group is an API group. "" is the core group.
                                If it is omitted, any group matches.
                              maxLength: 253
                              pattern: ^[^/ A-Z]*$
                              type: string
                            kind:
                              description: Kind is the object's kind, such as Deployment.
                              maxLength: 253
                              minLength: 1
                              type: string
                            labelSelector:
                              description: LabelSelector selects by labels, as in
                                "tier in (web,api),!canary".
                              maxLength: 1024
                              minLength: 1
                              type: string
                            labels:
                              additionalProperties:
                                type: string
                              description: Labels must all be on the object, with
                                these values.
                              maxProperties: 64
                              minProperties: 1
                              type: object
                            name:
                              description: Name is the object's name.
                              maxLength: 1024
                              minLength: 1
                              type: string
                            namespace:
                              description: Namespace is the object's namespace, or
                                targetNamespace if the object names none.
                              maxLength: 1024
                              minLength: 1
                              type: string
                            version:
                              description: Version is the version of the object's
                                API, such as v1.
                              maxLength: 253
                              pattern: ^[^/ ]+$
                              type: string
                          type: object
                          x-kubernetes-validations:
                          - message: needs a kind
                            rule: has(self.kind)
                      required:
                      - hold
                      - path
                      - target
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - epoch
                - role
                - rules
                type: object
              subscription:
                description: Subscription names the Subscription that the objects
                  belong to.
                properties:
                  name:
                    description: Name is the object's name.
                    type: string
                  namespace:
                    description: Namespace is the object's namespace.
                    type: string
                required:
                - name
                - namespace
                type: object
              suspend:
                description: Suspend is copied from the Subscription.
                type: boolean
              targetNamespace:
                description: TargetNamespace is the namespace for objects that name
                  none.
                type: string
            required:
            - input
            - payload
            - revision
            - subscription
            - targetNamespace
            type: object
          status:
            description: Status is written by the member.
            properties:
              appliedRevision:
                description: AppliedRevision is the last revision that was applied
                  in full.
                maxLength: 1024
                type: string
              conditions:
                description: |-
                  Conditions are Received, Applied and Healthy. Stalled, PruneHeld and APIsChanged are
                  present only while they are true, and StateKept only if there are state rules. A
                  removal is complete once Applied is true.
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
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: lastTransitionTime must be in RFC 3339 form
                  rule: self.all(c, c.lastTransitionTime.getFullYear() >= 0)
              counts:
                description: Counts has the number of objects in each state.
                properties:
                  applied:
                    description: Applied is how many of them match their manifests.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  drifted:
                    description: Drifted is the number of objects that others have
                      changed, and that are not healed.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  failed:
                    description: Failed is the number of objects whose apply or deletion
                      failed.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  healthy:
                    description: Healthy is how many of them are healthy.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  objects:
                    description: Objects is the number of objects that the Subscription
                      should have.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  waiting:
                    description: Waiting is the number of objects whose apply or deletion
                      is unfinished.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                required:
                - applied
                - failed
                - healthy
                - objects
                - waiting
                type: object
              failures:
                description: Failures lists up to 20 objects that are not applied
                  or not healthy.
                items:
                  description: Failure is an object, or a whole member, that is not
                    applied or not healthy.
                  properties:
                    apiVersion:
                      description: APIVersion is the object's API version.
                      type: string
                    cluster:
                      description: Cluster is the member, if there is a placement.
                      type: string
                    kind:
                      description: Kind is the object's kind.
                      type: string
                    message:
                      description: Message explains the cause.
                      type: string
                    name:
                      description: Name is the object's name.
                      type: string
                    namespace:
                      description: Namespace is the object's namespace.
                      type: string
                    reason:
                      description: Reason is the cause in one word, such as Forbidden,
                        Wave or Unhealthy.
                      type: string
                  required:
                  - reason
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              feedback:
                description: |-
                  Feedback has up to 11 results for each rule of spec.feedback: one for each of 10 objects,
                  and one for a problem of the whole rule.
                items:
                  description: Feedback is a result that one member reports.
                  properties:
                    name:
                      description: Name is the rule's.
                      maxLength: 63
                      type: string
                    object:
                      description: Object reads "Kind namespace/name". It is empty
                        for a problem of the whole rule.
                      maxLength: 512
                      type: string
                    problem:
                      description: Problem says why there is no value.
                      maxLength: 512
                      type: string
                    value:
                      description: Value is a string as it is, or any other value
                        as JSON.
                      maxLength: 512
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 176
                type: array
                x-kubernetes-list-type: atomic
              healthyRevision:
                description: HealthyRevision is the last revision that was applied
                  and healthy.
                maxLength: 1024
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation that the conditions
                  are about.
                format: int64
                type: integer
              receivedRevision:
                description: ReceivedRevision is the last revision that the member
                  has stored.
                maxLength: 1024
                type: string
              warnings:
                description: Warnings lists up to 20 problems that do not block the
                  Delivery.
                items:
                  type: string
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
