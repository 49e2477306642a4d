package kustomize

import (
	"io"
	"log"
	"runtime"
	"strings"
)

// trapFatal turns Kustomize's calls of log.Fatal into panics until restore is
// called. Some input reaches them (an ambiguous reference from an object with a
// repeated key, for one), and would end the process for every tenant.
func trapFatal() (restore func()) {
	previous := log.Writer()
	log.SetOutput(fatalTrap{previous})
	return func() { log.SetOutput(previous) }
}

type fatalTrap struct{ io.Writer }

func (t fatalTrap) Write(message []byte) (int, error) {
	var callers [8]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for callee, more := "", true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.HasPrefix(callee, "log.Fatal") && strings.HasPrefix(frame.Function, "sigs.k8s.io/kustomize/") {
			panic(string(message))
		}
		callee = frame.Function
	}
	return t.Writer.Write(message)
}
