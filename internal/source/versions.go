package source

import (
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// highestTag skips tags with no dot, or a build number or a date would outrank every release.
func highestTag(tags []string, versionRange string) (string, error) {
	return highest(slices.DeleteFunc(tags, func(tag string) bool { return !strings.Contains(tag, ".") }), versionRange)
}

// highest returns the name of the highest version in a range. Names that are no
// versions are skipped, and so are pre-releases unless the range names one.
func highest(names []string, versionRange string) (string, error) {
	constraint, err := semver.NewConstraint(versionRange)
	if err != nil {
		return "", errorf(Invalid, "%q is not a version range", versionRange)
	}
	var best string
	var bestVersion *semver.Version
	for _, name := range names {
		// An OCI tag cannot hold a plus, so Helm writes an underscore.
		version, err := semver.NewVersion(strings.ReplaceAll(name, "_", "+"))
		if err != nil || !constraint.Check(version) {
			continue
		}
		// Equal versions go by name, so that the order of a listing moves nothing.
		if bestVersion == nil || version.GreaterThan(bestVersion) || version.Equal(bestVersion) && name > best {
			best, bestVersion = name, version
		}
	}
	if bestVersion == nil {
		return "", errorf(NoSuchRef, "no version matches %q", versionRange)
	}
	return best, nil
}
