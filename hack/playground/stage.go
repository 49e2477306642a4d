package main

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"

	"golang.org/x/term"
)

type scene struct {
	title string
	cues  []cue
}

type cue func(context.Context) error

// stage plays the scenes, and stops at the first cue that fails.
func stage(ctx context.Context, farewell string, scenes []scene) error {
	for i, scene := range scenes {
		fmt.Printf("\n%s\n", styled(bold, fmt.Sprintf("%d. %s", i+1, scene.title)))
		for _, cue := range scene.cues {
			if err := cue(ctx); err != nil {
				return err
			}
		}
	}
	fmt.Println("\nDone.", farewell)
	return nil
}

// A step is a command, and what it has to print.
type step struct {
	// tplsync is set for a command that is not kubectl's.
	tplsync bool
	// args are split at spaces.
	args string
	// until, if set, is a regular expression. The command only looks, and is
	// repeated until its output matches. Otherwise it runs once and must succeed.
	until string
}

func (p *playground) prompt(command string) {
	fmt.Printf("\n%s\n", styled(cyan, p.name+"$ "+quoted(command)))
}

// cue shows a step and its output.
func (p *playground) cue(s step) cue {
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
		if output, err = run(ctx); err != nil {
			err = fmt.Errorf("%w\nThe manager's log:\n%s", err, p.manager.Log())
		}
		return output, err
	}
	want := regexp.MustCompile(s.until)
	err = p.manager.Await(ctx, func(ctx context.Context) error {
		// The output decides: NotFound may be just what is wanted.
		if output, _ = run(ctx); !want.MatchString(output) {
			return fmt.Errorf("want output like %#q, got:\n%s", s.until, output)
		}
		return nil
	})
	return output, err
}

// quoted makes args fit to paste into a shell.
func quoted(args string) string {
	return regexp.MustCompile(`\S*[{"]\S*`).ReplaceAllString(args, "'$0'")
}

const bold, cyan = "1", "36"

func styled(style, text string) string {
	if os.Getenv("NO_COLOR") != "" || !term.IsTerminal(int(os.Stdout.Fd())) {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}
