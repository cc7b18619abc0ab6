// Package cli is netlayer's commands: flags in, one library call, text out.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/sirupsen/logrus"
	"github.com/spf13/cobra"

	"github.com/netlayer/netlayer/internal/report"
)

// Exit statuses.
const (
	exitOK      = 0
	exitFailure = 1
	exitUsage   = 2
)

// errReported ends a command whose findings are already printed.
var errReported = errors.New("findings were reported")

// Run runs one command line and returns its exit status.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	stdout, stderr = report.Guard(stdout), report.Guard(stderr)
	// Kustomize and containers/image quote users' text in their logs.
	log.SetFlags(0)
	log.SetOutput(stderr)
	logrus.SetOutput(stderr)
	// A shell's PWD may hold links, from which filepath.Abs would take ../out to another directory.
	_ = os.Unsetenv("PWD") // it cannot fail on Unix

	root := NewRoot()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	refuseUnknownTopics(root)

	// Cobra's own errors, which are all about usage, come before a command runs.
	started := false
	for _, cmd := range root.Commands() {
		if run := cmd.RunE; run != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				started = true
				return reportAssetErrors(cmd, run(cmd, args))
			}
		}
	}

	cmd, err := root.ExecuteContextC(ctx)
	_, isUsage := errors.AsType[report.UsageError](err)
	switch {
	case err == nil:
		return exitOK
	case isUsage || !started:
		fmt.Fprintf(stderr, "netlayer: %v\nRun '%s --help' for usage.\n", err, cmd.CommandPath())
		return exitUsage
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "netlayer: interrupted")
	case !errors.Is(err, errReported):
		fmt.Fprintf(stderr, "netlayer: %v\n", err)
	}
	return exitFailure
}

// refuseUnknownTopics makes wrong usage of what Cobra's own commands would answer with help and success.
func refuseUnknownTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Args = func(_ *cobra.Command, args []string) error {
				_, _, err := root.Find(args)
				return err
			}
		case "completion":
			// Cobra validates the arguments only of a command that can run.
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
	}
}

// NewRoot returns the command tree, from which the manual is generated too.
func NewRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "netlayer",
		Short: "Bake Multus, CNI plugins and network definitions into an OS layer",
		Long: `netlayer bakes Multus, the CNI plugins and your NetworkAttachmentDefinitions into
a layer for a bootc or rpm-ostree image. Giving pods extra networks, or taking
them away, is then a rebase and a reboot.`,
		Example: `  netlayer init    # write a starter netlayer.toml
  netlayer build   # check it and write a Containerfile, a blueprint and an RPM`,
		Version:           releaseVersion(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		DisableAutoGenTag: true,
	}
	addGroup(root, "Write and check:",
		newInitCommand(),
		newCheckCommand(),
		newTryCommand(),
		newShowCommand(),
		newDiffCommand(),
		newSchemaCommand(),
	)
	addGroup(root, "Build and ship:",
		newBuildCommand(),
		newPublishCommand(),
		newLockCommand(),
		newBundleCommand(),
	)
	root.AddCommand(newVersionCommand())
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}
