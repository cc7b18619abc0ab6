package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"mvdan.cc/sh/v3/interp"
)

// tool is a program in just the form that GitLab's runner or the example pipeline uses.
type tool struct {
	// usage has the flags, which are required, and then a capital word for each operand.
	usage string
	run   func(c call, operands []string) error
}

var tools = map[string]tool{
	"cat":   {"FILE", cat},
	"chmod": {"OCTAL FILE", chmod},
	"date":  {"-d RFC3339 +%s", date},
	"grep":  {"PATTERN", grep},
	"mkdir": {"-p DIRECTORY", func(c call, dir []string) error { return os.MkdirAll(c.path(dir[0]), 0o777) }},
	"mv":    {"FILE NEW", func(c call, file []string) error { return os.Rename(c.path(file[0]), c.path(file[1])) }},
	"tee":   {"-a FILE", tee},
	"touch": {"FILE", touch},
}

// operands returns the arguments in the places of usage's capital words, if the others are as it has them.
func (t tool) operands(args []string) (operands []string, ok bool) {
	ok = slices.EqualFunc(strings.Fields(t.usage), args, func(word, arg string) bool {
		if word != strings.ToUpper(word) {
			return arg == word
		}
		operands = append(operands, arg)
		return !strings.HasPrefix(arg, "-")
	})
	return operands, ok
}

// withTools runs a tool unless PATH has a whole program of that name.
func withTools(next interp.ExecHandlerFunc) interp.ExecHandlerFunc {
	return func(ctx context.Context, args []string) error {
		c := call{interp.HandlerCtx(ctx)}
		t, isTool := tools[args[0]]
		if _, err := interp.LookPathDir(c.Dir, c.Env, args[0]); err == nil || !isTool {
			return next(ctx, args)
		}
		operands, ok := t.operands(args[1:])
		if !ok {
			fmt.Fprintf(c.Stderr, "%s: netlayer's image has only: %[1]s %s\n", args[0], t.usage)
			return interp.ExitStatus(2)
		}
		err := t.run(c, operands)
		if _, isStatus := errors.AsType[interp.ExitStatus](err); err == nil || isStatus {
			return err
		}
		fmt.Fprintf(c.Stderr, "%s: %v\n", args[0], err)
		return interp.ExitStatus(1)
	}
}

type call struct{ interp.HandlerContext }

// path resolves a name in the script's directory, which is not the process's.
func (c call) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return c.Dir + "/" + name
}

func cat(c call, operands []string) error {
	file, err := os.Open(c.path(operands[0]))
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(c.Stdout, file)
	return err
}

func chmod(c call, operands []string) error {
	mode, err := strconv.ParseUint(operands[0], 8, 9)
	if err != nil {
		return fmt.Errorf("%q is no mode from 0 to 777", operands[0])
	}
	return os.Chmod(c.path(operands[1]), os.FileMode(mode))
}

func date(c call, operands []string) error {
	when, err := time.Parse(time.RFC3339, operands[0])
	if err == nil {
		_, err = fmt.Fprintln(c.Stdout, when.Unix())
	}
	return err
}

func grep(c call, operands []string) error {
	if operands[0] != regexp.QuoteMeta(operands[0]) {
		return errors.New("netlayer's image has no regular expressions")
	}
	var status error = interp.ExitStatus(1)
	lines := bufio.NewScanner(c.Stdin)
	for lines.Scan() {
		if strings.Contains(lines.Text(), operands[0]) {
			_, status = fmt.Fprintln(c.Stdout, lines.Text())
		}
	}
	if lines.Err() != nil {
		return lines.Err()
	}
	return status
}

func tee(c call, operands []string) error {
	file, err := os.OpenFile(c.path(operands[0]), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.MultiWriter(file, c.Stdout), c.Stdin)
	return errors.Join(err, file.Close())
}

func touch(c call, operands []string) error {
	file, err := os.OpenFile(c.path(operands[0]), os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	now := time.Now()
	// Only its owner may name a file's times, and the runner's helper may have made it as another user.
	_ = os.Chtimes(file.Name(), now, now)
	return file.Close()
}
