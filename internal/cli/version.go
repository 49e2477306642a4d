package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/tplsync/tplsync/internal/base/version"
)

// versionJSON is what -o json prints for version.
type versionJSON struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print this program's version",
		Args:  cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			v := versionJSON{Version: version.Get(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
			if a.printsData() {
				a.screen.Data(v)
			} else {
				a.screen.Line(fmt.Sprintf("tplsync %s (%s, %s)", v.Version, v.Go, v.Platform))
			}
		},
	}
}
