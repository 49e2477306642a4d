package kustomize

import (
	"io"
	"log"
	"runtime"
	"strings"
)

// trapFatal turns Kustomize's calls of log.Fatal, and nobody else's, into panics.
// Some input reaches them (an ambiguous reference from an object that holds a NaN,
// for one), and would end the process for every tenant.
func trapFatal() {
	output := log.Writer()
	if _, trapped := output.(fatalTrap); !trapped {
		log.SetOutput(fatalTrap{output})
	}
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
