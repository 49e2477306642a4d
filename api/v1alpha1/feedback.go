package v1alpha1

// FeedbackRule brings one value from each of some live objects on the members to the hub.
type FeedbackRule struct {
	// Name is what the status calls the value.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-zA-Z][-_a-zA-Z0-9]*$`
	Name string `json:"name"`
	// Target selects up to 10 of the Subscription's objects on each member. It needs a kind
	// or a group that no Secret matches. Its fields may be regular expressions, as in rules.
	// +required
	Target Selector `json:"target"`
	// Value is a CEL expression over the live object, "object".
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Value string `json:"value"`
}

// FeedbackResult is what a feedback rule gives for one object.
type FeedbackResult struct {
	// Object reads "Kind namespace/name". It is empty for a problem of the whole rule.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Object string `json:"object,omitempty"`
	// Value is a string as it is, or any other value as JSON.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Value string `json:"value,omitempty"`
	// Problem says why there is no value.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Problem string `json:"problem,omitempty"`
}

// Feedback is a result that one member reports.
type Feedback struct {
	// Name is the rule's.
	// +required
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	FeedbackResult `json:",inline"`
}

// FeedbackSummary is what all members report for one feedback rule. Its size does not grow
// with their number.
type FeedbackSummary struct {
	// Name is the rule's.
	// +required
	Name string `json:"name"`
	// Values lists up to 10 different results that have a value, the most common first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10
	Values []FeedbackGroup `json:"values,omitempty"`
	// Problems lists up to 10 different results that have a problem, the most common first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10
	Problems []FeedbackGroup `json:"problems,omitempty"`
	// Omitted is the number of different results that are not listed. The Deliveries have them all.
	// +optional
	Omitted int32 `json:"omitted,omitempty"`
}

// FeedbackGroup is a result, and the members that report it.
type FeedbackGroup struct {
	FeedbackResult `json:",inline"`

	// Members is the number of those members.
	// +required
	Members int32 `json:"members"`
	// Clusters names the first 3 of them.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=3
	Clusters []string `json:"clusters,omitempty"`
}
