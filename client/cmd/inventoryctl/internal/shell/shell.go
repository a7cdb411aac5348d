// Package shell writes arguments so that they can be pasted into a POSIX shell.
package shell

import (
	"regexp"
	"strings"
)

// bareWord needs no quotes. It cannot start with "=", which zsh would expand.
var bareWord = regexp.MustCompile(`^[\pL\pN_./:,@+-][\pL\pN_./:,@+=-]*$`)

// Quote returns text as one word.
func Quote(text string) string {
	if bareWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Flag returns a flag with its value. A value that looks like another flag is joined to it by "=".
func Flag(name, value string) string {
	if strings.HasPrefix(value, "-") {
		return name + "=" + Quote(value)
	}
	return name + " " + Quote(value)
}
