// Command sh is the shell in netlayer's own image. GitLab's runner starts every job with one.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"
)

func main() {
	// The end of the context interrupts the running program, which can then clear up.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if status, ok := errors.AsType[interp.ExitStatus](err); ok {
		os.Exit(int(status))
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "sh:", err)
		os.Exit(2)
	}
}

// run takes [-OPTIONS] [-c SCRIPT [NAME] | FILE] [ARG...], and reads standard input if there is no script.
func run(ctx context.Context, args []string) error {
	var options []string
	inline := false
	for ; len(args) > 0 && strings.HasPrefix(args[0], "-"); args = args[1:] {
		for _, letter := range args[0][1:] {
			switch letter {
			case 'c':
				inline = true
			case 'l', '-': // A login shell would find no profile.
			default:
				options = append(options, "-"+string(letter))
			}
		}
	}
	script, name, fromInput := "", "sh", len(args) == 0
	switch {
	case inline && fromInput:
		return errors.New("-c needs a script")
	case inline:
		if script, args = args[0], args[1:]; len(args) > 0 {
			name, args = args[0], args[1:]
		}
	case !fromInput:
		content, err := os.ReadFile(args[0])
		if err != nil {
			return err
		}
		script, name, args = string(content), args[0], args[1:]
	}
	shell, err := interp.New(
		interp.Params(slices.Concat(options, []string{"--"}, args)...),
		interp.StdIO(
			os.Stdin,
			os.Stdout,
			os.Stderr,
		),
		interp.CallHandler(skipWhatHolds),
		interp.ExecHandlers(withTools),
	)
	if err != nil {
		return err
	}
	// Background jobs are goroutines, which would end with this process.
	defer func() { _ = shell.Run(ctx, command("wait")) }()
	if fromInput {
		return runAsItArrives(ctx, shell)
	}
	program, err := parse(script, name)
	if err != nil {
		return err
	}
	return shell.Run(ctx, program)
}

// runAsItArrives does not wait for the end of standard input, which a runner on Kubernetes keeps open.
func runAsItArrives(ctx context.Context, shell *interp.Runner) error {
	script, feed := io.Pipe()
	defer context.AfterFunc(ctx, func() { feed.CloseWithError(context.Cause(ctx)) })()
	go func() {
		// The parser would drop a last line that has no end.
		_, err := io.Copy(feed, io.MultiReader(os.Stdin, strings.NewReader("\n")))
		feed.CloseWithError(err)
	}()
	parser := syntax.NewParser()
	for statements, err := range parser.InteractiveSeq(script) {
		if err != nil {
			return err
		}
		if parser.Incomplete() {
			continue
		}
		for _, statement := range statements {
			if err := shell.Run(ctx, statement); shell.Exited() {
				return err
			}
		}
	}
	return shell.Run(ctx, command("exit"))
}

func command(name string) *syntax.Stmt {
	return &syntax.Stmt{
		Cmd: &syntax.CallExpr{Args: []*syntax.Word{{Parts: []syntax.WordPart{&syntax.Lit{Value: name}}}}},
	}
}

// skipWhatHolds passes over two lines of the runner's that the interpreter refuses. main ends the script on TERM, and
// a redirection always overwrites.
func skipWhatHolds(_ context.Context, args []string) ([]string, error) {
	if slices.Equal(args, []string{"trap", "exit 1", "TERM"}) ||
		slices.Equal(args, []string{"set", "+o", "noclobber"}) {
		return []string{"true"}, nil
	}
	return args, nil
}

// parse reads a leading (( as two subshells if it is no arithmetic, as bash does and the runner on Kubernetes needs.
func parse(script, name string) (*syntax.File, error) {
	program, err := syntax.NewParser().Parse(strings.NewReader(script), name)
	if err != nil && strings.HasPrefix(script, "((") {
		return parse("( "+script[1:], name)
	}
	return program, err
}
