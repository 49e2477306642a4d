package kube

import "k8s.io/apimachinery/pkg/util/json"

func encode(value any) ([]byte, error) { return json.Marshal(value) }

func decode(data []byte, into any) error { return json.Unmarshal(data, into) }
