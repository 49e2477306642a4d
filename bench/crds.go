package main

import (
	"context"
	"errors"
	"fmt"
	"log"
)

const unusedCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: thing%[1]ds.group%[2]d.unused.example.com}
spec:
  group: group%[2]d.unused.example.com
  scope: Namespaced
  names: {kind: Thing%[1]d, plural: thing%[1]ds}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`

// measureUnusedCRDs compares freshly started managers, on a cluster that already has their Subscriptions.
func (r *rig) measureUnusedCRDs(ctx context.Context, results *table) error {
	without, err := r.managerAtRest(ctx)
	if err != nil {
		return err
	}
	log.Printf("service: installing %d CRDs", r.crds)
	var crds [][]byte
	for i := range r.crds {
		crds = append(crds, fmt.Appendf(nil, unusedCRD, i, i/10))
	}
	if err := r.direct.Apply(ctx, crds...); err != nil {
		return err
	}
	if err := r.awaitServed(ctx, ".unused.example.com", r.crds); err != nil {
		return err
	}
	with, err := r.managerAtRest(ctx)
	if err != nil {
		return err
	}

	more := 100 * (ratio(with.resident, without.resident) - 1)
	results.row(fmt.Sprintf("%s CRDs that we do not use, beside those Subscriptions", count(r.crds)),
		fmt.Sprintf("%d watches against %d; %v against %v: %+.1f%%", with.watches, without.watches, with.resident, without.resident, more),
		"no extra watch; under 10% more memory", with.watches <= without.watches && more < 10)
	return nil
}

// managerAtRest gives the median memory and the most watches over the repetitions.
func (r *rig) managerAtRest(ctx context.Context) (total rest, err error) {
	var residents []memory
	for range r.longReps {
		log.Print("service: a new manager at rest")
		manager, err := r.startManager()
		if err != nil {
			return total, err
		}
		one, err := manager.rest(ctx, r.rest, 0)
		if err := errors.Join(err, manager.stop(ctx)); err != nil {
			return total, err
		}
		residents, total.watches = append(residents, one.resident), max(total.watches, one.watches)
	}
	total.resident = median(residents)
	return total, nil
}
