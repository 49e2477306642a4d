//go:build !windows

package display

import "os"

func takesEscapes(*os.File) bool { return os.Getenv("TERM") != "dumb" }
