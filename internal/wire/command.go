package wire

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// launcher is a program that starts a pod's processes, and overwrites their variables with what its flags say.
type launcher struct {
	name string
	// size, rank and address are the flags that say those.
	size, rank string
	address    []string
	// readsEnv reports that a missing flag is taken from its PET_ variable.
	readsEnv bool
}

var (
	torchrun   = &launcher{name: "torchrun", size: "nnodes", rank: "node-rank", address: []string{"master-addr", "rdzv-endpoint"}, readsEnv: true}
	accelerate = &launcher{name: "accelerate launch", size: "num-machines", rank: "machine-rank", address: []string{"main-process-ip"}}
	deepspeed  = &launcher{name: "deepspeed", size: "num-nodes", rank: "node-rank", address: []string{"master-addr"}}
)

// command is as much of a container's command line as can be read without running a shell.
type command struct {
	words []string
	// launches has one entry for each time that a launcher is named. A script may choose among them.
	launches []launch
}

// launch is one call of a launcher.
type launch struct {
	*launcher
	// flags are sure to be the launcher's own. rest has all words up to the next call.
	flags map[string]string
	rest  []string
}

func commandOf(c *corev1.Container) command {
	var cmd command
	for line := range strings.Lines(strings.Join(slices.Concat(c.Command, c.Args), " ")) {
		if !strings.HasPrefix(strings.TrimSpace(line), "#") {
			cmd.words = append(cmd.words, strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\r\n\\;\"'", r) })...)
		}
	}
	for i, end := len(cmd.words)-1, len(cmd.words); i >= 0; i-- {
		if l, from := launcherAt(cmd.words, i); l != nil {
			cmd.launches, end = append(cmd.launches, launch{l, flagsOf(cmd.words[from:end]), cmd.words[from:end]}), i
		}
	}
	return cmd
}

// launcherAt also gives the index of the launcher's first argument.
func launcherAt(words []string, i int) (*launcher, int) {
	next := strings.Join(words[i+1:min(i+2, len(words))], "")
	switch path.Base(words[i]) {
	case "torchrun", "torch.distributed.run", "torch.distributed.launch", "bagua.distributed.run":
		return torchrun, i + 1
	case "accelerate":
		if next == "launch" {
			return accelerate, i + 2
		}
	case "deepspeed":
		if strings.HasPrefix(next, "--") || strings.HasSuffix(next, ".py") {
			return deepspeed, i + 1
		}
	}
	return nil, 0
}

// flagsOf reads up to the script. A flag's value is what follows it, unless that is a flag or the script.
func flagsOf(words []string) map[string]string {
	flags := map[string]string{}
	for i := 0; i < len(words) && strings.HasPrefix(words[i], "-") && words[i] != "-m" && words[i] != "--module"; i++ {
		name, value, joined := strings.Cut(words[i], "=")
		name = flagName(name)
		if !joined && name != "standalone" && i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") && !strings.HasSuffix(words[i+1], ".py") {
			i++
			value = words[i]
		}
		flags[name] = value
	}
	return flags
}

func flagName(word string) string { return strings.ReplaceAll(strings.TrimLeft(word, "-"), "_", "-") }

// mentions errs towards yes: shell arithmetic can hide a flag from flagsOf.
func (l launch) mentions(flags ...string) bool {
	return slices.ContainsFunc(l.rest, func(word string) bool {
		name, _, _ := strings.Cut(word, "=")
		return strings.HasPrefix(name, "--") && slices.Contains(flags, flagName(name))
	})
}

// runsPython reports whether the command shows an interpreter, and so hides no launcher in a shell script.
func (c command) runsPython() bool {
	return slices.ContainsFunc(c.words, func(word string) bool { return strings.TrimRight(path.Base(word), "0123456789.") == "python" }) &&
		!slices.ContainsFunc(c.words, func(word string) bool { return strings.HasSuffix(word, ".sh") })
}

// resets reports whether the command gives a variable another value, or none.
func (c command) resets(variable string) bool {
	unsets := slices.Contains(c.words, "unset") || slices.Contains(c.words, "-u")
	return slices.ContainsFunc(c.words, func(word string) bool { return strings.HasPrefix(word, variable+"=") || unsets && word == variable })
}

// choosesRanks reports whether torchrun is told to use a rendezvous that hands out the ranks itself.
func (c command) choosesRanks() bool {
	return slices.ContainsFunc(c.launches, func(l launch) bool {
		return l.launcher == torchrun && l.mentions("rdzv-backend") && l.flags["rdzv-backend"] != "static"
	})
}
