package variables

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const (
	// MemberName is the variable for a member's name.
	MemberName = "member_name"
	// LabelPrefix begins the variable for each of a member's labels. In a list of names it stands for them all.
	LabelPrefix = "member_label_"
)

// Member is the cluster of a fleet that a substitution is for. It is a part of a fleet's payloads.
type Member struct {
	Name   string            `json:"name,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
}

// AnyMember stands for a member that is not known. Expressions with member variables then stay as they are.
var AnyMember = &Member{}

var otherCharacter = regexp.MustCompile(`[^_a-zA-Z0-9]`)

func labelVariable(key string) string {
	return LabelPrefix + otherCharacter.ReplaceAllLiteralString(key, "_")
}

// Only returns what the named variables show of a member. It is equal for the members that are alike.
func (m Member) Only(names []string) Member {
	var shown Member
	if slices.Contains(names, MemberName) {
		shown.Name = m.Name
	}
	allLabels := slices.Contains(names, LabelPrefix)
	shown.Labels = map[string]string{}
	for key, value := range m.Labels {
		if allLabels || slices.Contains(names, labelVariable(key)) {
			shown.Labels[key] = value
		}
	}
	return shown
}

// scope is the variables that one substitution sees.
type scope struct {
	// own are the user's variables. One of these hides the member variable of the same name.
	own Set
	// all has the member's variables too.
	all Set
	// member is nil outside a fleet.
	member *Member
	// conflicts has an error for each variable that two labels give different values.
	conflicts map[string]error
}

func newScope(own Set, member *Member) scope {
	s := scope{own: own, all: Set{}, member: member, conflicts: map[string]error{}}
	if member != nil {
		s.addMember()
	}
	maps.Copy(s.all, own)
	return s
}

func (s scope) addMember() {
	if s.member.Name != "" {
		s.all[MemberName] = Variable{Value: []byte(s.member.Name)}
	}
	labels := s.member.Labels
	keys := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		name := labelVariable(key)
		other, isTaken := keys[name]
		if isTaken && labels[other] != labels[key] && s.own.leavesToMember(name) {
			s.conflicts[name] = fmt.Errorf("%s stands for both of the labels %s and %s, whose values differ", name, other, key)
		}
		keys[name] = key
		s.all[name] = Variable{Value: []byte(labels[key])}
	}
}

// checkConflicts refuses the use of a variable that has two values.
func (s scope) checkConflicts(used usage) error {
	for _, name := range slices.Sorted(maps.Keys(s.conflicts)) {
		if used.counts[name] > 0 {
			return s.conflicts[name]
		}
	}
	return nil
}

func isMemberVariable(name string) bool {
	return name == MemberName || strings.HasPrefix(name, LabelPrefix)
}

// leavesToMember reports whether a name is that of a member variable which the set does not hide.
func (s Set) leavesToMember(name string) bool {
	_, isOwn := s[name]
	return isMemberVariable(name) && !isOwn
}
