apiVersion: tplsync.io/v1alpha1
kind: Subscription
metadata: {name: storefront, namespace: shop}
spec:
  serviceAccountName: deployer
  source:
    inline:
    # The Widget comes before its CRD. The order of the list does not matter.
    - apiVersion: demo.tplsync.io/v1
      kind: Widget
      metadata: {name: sign}
      spec: {colour: blue}
    - apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: widgets.demo.tplsync.io}
      spec:
        group: demo.tplsync.io
        scope: Namespaced
        names: {kind: Widget, plural: widgets}
        versions:
        - name: v1
          served: true
          storage: true
          schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
          additionalPrinterColumns: [{name: Colour, type: string, jsonPath: .spec.colour}]
    - apiVersion: v1
      kind: ConfigMap
      metadata: {name: greeting, labels: {app: storefront}}
      data: {text: Hello}
    - apiVersion: v1
      kind: ConfigMap
      metadata: {name: banner, labels: {app: storefront}}
      data: {text: Sale}
