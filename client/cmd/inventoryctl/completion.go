package main

import "fmt"

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (completionCmd) Help() string {
	return `Examples, for the shell's start-up file:

	source <(inventoryctl completion bash)
	inventoryctl completion fish | source`
}

// Each script makes the shell ask this program for completions, through COMP_LINE.
var completionScripts = map[string]string{
	"bash": "complete -o default -C inventoryctl inventoryctl",
	"zsh": `(( $+functions[compdef] )) || { autoload -U compinit && compinit; }
autoload -U bashcompinit && bashcompinit
complete -o default -C inventoryctl inventoryctl`,
	"fish": "complete -c inventoryctl -f -a '(env COMP_LINE=(commandline -cp) inventoryctl)'",
}

func (c *completionCmd) Run(s *console) error {
	_, err := fmt.Fprintln(s.out, completionScripts[c.Shell])
	return err
}
