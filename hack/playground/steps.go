package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"

	"golang.org/x/term"
)

// A section is one numbered part of a demo.
type section struct {
	title   string
	actions []action
}

// An action is one thing that a demo does.
type action func(context.Context) error

// runDemo runs the sections, and stops at the first action that fails.
func runDemo(ctx context.Context, closingHint string, sections []section) error {
	for i, section := range sections {
		fmt.Printf("\n%s\n", styled(bold, fmt.Sprintf("%d. %s", i+1, section.title)))
		for _, action := range section.actions {
			if err := action(ctx); err != nil {
				return err
			}
		}
	}
	fmt.Println("\nDone.", closingHint)
	return nil
}

// A step is a command, and what it has to print.
type step struct {
	// tplsync selects the program: tplsync if true, and kubectl otherwise.
	tplsync bool
	// args are split at spaces.
	args string
	// until, if set, is a regular expression. The command is then repeated until
	// its output matches, so it must not write. Otherwise it runs once.
	until string
	// A command that runs once must exit with code, and its output must match prints.
	code   int
	prints string
}

func (p *playground) prompt(command string) {
	fmt.Printf("\n%s\n", styled(cyan, p.name+"$ "+quoted(command)))
}

// show returns an action that prints a step, runs it and prints its output.
func (p *playground) show(s step) action {
	return func(ctx context.Context) error {
		program := "kubectl "
		if s.tplsync {
			program = "tplsync "
		}
		p.prompt(program + s.args)
		output, err := p.perform(ctx, s)
		if err == nil {
			fmt.Println(strings.TrimSpace(output))
		}
		return err
	}
}

func (p *playground) perform(ctx context.Context, s step) (output string, err error) {
	run := func(ctx context.Context) (string, error) {
		if s.tplsync {
			return p.run(ctx, "bin/tplsync", strings.Fields(s.args)...)
		}
		return p.kubectl(ctx, strings.Fields(s.args)...)
	}
	if s.until == "" {
		output, err = run(ctx)
		err = s.check(output, err)
		if err != nil {
			err = fmt.Errorf("%w\nThe manager's log:\n%s", err, p.manager.Log())
		}
		return output, err
	}
	want := regexp.MustCompile(s.until)
	err = p.manager.Await(ctx, func(ctx context.Context) error {
		// Ignore the exit code, because a step may expect NotFound.
		output, _ = run(ctx)
		if !want.MatchString(output) {
			return fmt.Errorf("want output like %#q, got:\n%s", s.until, output)
		}
		return nil
	})
	return output, err
}

// check compares the result of a command that has run once with what the step expects.
func (s step) check(output string, runErr error) error {
	exited, hasCode := errors.AsType[*exec.ExitError](runErr)
	switch {
	case runErr == nil && s.code != 0:
		return fmt.Errorf("want exit code %d, got 0:\n%s", s.code, output)
	case runErr != nil && (!hasCode || exited.ExitCode() != s.code):
		return runErr
	case !regexp.MustCompile(s.prints).MatchString(output):
		return fmt.Errorf("want output like %#q, got:\n%s", s.prints, output)
	}
	return nil
}

// quoted quotes the JSON and the indexes in args, so that they can be pasted into a shell.
func quoted(args string) string {
	return regexp.MustCompile(`\S*[{"[]\S*`).ReplaceAllString(args, "'$0'")
}

// ANSI text styles.
const (
	bold = "1"
	cyan = "36"
)

func styled(style, text string) string {
	if os.Getenv("NO_COLOR") != "" || !term.IsTerminal(int(os.Stdout.Fd())) {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}
