package main

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/berth/berth/client"
)

// Each script hands the words up to the cursor to `berth __complete`, and
// falls back on file names when that prints nothing.
var completionScripts = map[string]string{
	"bash": `_berth() {
  local word
  COMPREPLY=()
  while IFS= read -r word; do COMPREPLY+=("$word"); done < <(berth __complete "${COMP_WORDS[@]:0:COMP_CWORD+1}" 2>/dev/null)
}
complete -o default -F _berth berth
`,
	"zsh": `_berth() {
  local -a found
  found=(${(f)"$(berth __complete "${(@)words[1,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
compdef _berth berth
`,
	"fish": `function __berth_complete
    set -l current (commandline -ct)
    set -l found (berth __complete (commandline -opc) "$current" 2>/dev/null)
    if set -q found[1]
        printf '%s\n' $found
    else
        __fish_complete_path "$current"
    end
end
complete -c berth -f -a '(__berth_complete)'
`,
}

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (c *completionCommand) Run(a *app) error {
	_, err := io.WriteString(a.stdout, completionScripts[c.Shell])
	return err
}

type completeCommand struct {
	// Words starts with the program's name and ends with the word being typed.
	Words []string `arg:""`
}

func (c *completeCommand) Run(ctx context.Context, a *app, parsed *kong.Context) error {
	if len(c.Words) < 2 {
		return nil
	}
	before, current := c.Words[1:len(c.Words)-1], c.Words[len(c.Words)-1]
	for _, word := range candidates(ctx, a, parsed.Model.Node, before, current) {
		if !strings.HasPrefix(word, current) {
			continue
		}
		if _, err := io.WriteString(a.stdout, plain(word)+"\n"); err != nil {
			return err
		}
	}
	return nil
}

func candidates(ctx context.Context, a *app, command *kong.Node, before []string, current string) []string {
	flags := command.Flags
	var needsValue *kong.Flag
	arguments := 0
	for _, word := range before {
		child := slices.IndexFunc(command.Children, func(child *kong.Node) bool { return child.Name == word })
		flag := slices.IndexFunc(flags, func(flag *kong.Flag) bool {
			return word == "--"+flag.Name || word == "-"+string(flag.Short)
		})
		switch {
		case needsValue != nil:
			if word != "=" { // bash splits --flag=value in three
				needsValue = nil
			}
		case flag >= 0 && !flags[flag].IsBool():
			needsValue = flags[flag]
		case child >= 0:
			command = command.Children[child]
			flags = slices.Concat(flags, command.Flags)
		case !strings.HasPrefix(word, "-"):
			arguments++
		}
	}
	switch {
	case needsValue != nil:
		return values(ctx, a, needsValue.Value, current)
	case strings.HasPrefix(current, "-"):
		return each(flags, func(flag *kong.Flag) string { return "--" + flag.Name })
	case arguments < len(command.Positional):
		return values(ctx, a, command.Positional[arguments], current)
	}
	visible := slices.DeleteFunc(slices.Clone(command.Children), func(child *kong.Node) bool { return child.Hidden })
	return each(visible, func(child *kong.Node) string { return child.Name })
}

func values(ctx context.Context, a *app, value *kong.Value, current string) []string {
	switch {
	case value.Enum != "":
		return value.EnumSlice()
	case value.Name == "kind":
		return each([]client.Kind{
			client.KindTPUQueuedResource, client.KindTPUNode, client.KindReservation,
			client.KindNodeTemplate, client.KindNodeGroup, client.KindDataprocCluster,
		}, func(kind client.Kind) string { return string(kind) })
	case value.Name != "request":
		return nil
	}
	// A server that is slow or away must not hang the shell; it offers nothing.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	requests, _ := (&listCommand{Limit: maxPageSize}).fetch(ctx, a)
	return each(requests.Items, func(r client.Request) string {
		if current != "" && strings.HasPrefix(r.Name, current) {
			return r.Name
		}
		return fullName(r)
	})
}
