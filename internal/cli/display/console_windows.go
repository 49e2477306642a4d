package display

import (
	"os"

	"golang.org/x/sys/windows"
)

// takesEscapes switches a console to obeying escape sequences, which it otherwise prints.
func takesEscapes(terminal *os.File) bool {
	var mode uint32
	console := windows.Handle(terminal.Fd())
	return windows.GetConsoleMode(console, &mode) == nil &&
		windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}
