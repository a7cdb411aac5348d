// Package recipes_test runs the commands of docs/recipes.md and compares their output with the page's.
package recipes_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

var consoleBlock = regexp.MustCompile("(?s)```console\n(.*?)```")

// recipes returns the transcript of each recipe, by its title.
func recipes(t *testing.T) map[string]string {
	page, err := os.ReadFile(filepath.Join(proctest.Root(t), "docs", "recipes.md"))
	if err != nil {
		t.Fatal(err)
	}
	transcripts := map[string]string{}
	for _, section := range strings.Split(string(page), "\n## ")[1:] {
		title, _, _ := strings.Cut(section, "\n")
		blocks := consoleBlock.FindAllStringSubmatch(section, -1)
		if len(blocks) != 1 || strings.Count(section, "```") != 2 {
			t.Fatalf("the recipe %q must have one block of code, marked as console", title)
		}
		transcripts[title] = blocks[0][1]
	}
	if len(transcripts) == 0 {
		t.Fatal("the page has no recipes")
	}
	return transcripts
}

func TestRecipes(t *testing.T) {
	for title, want := range recipes(t) {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			var script strings.Builder
			for _, command := range commandsOf(want) {
				script.WriteString("cat <<'END'\n$ " + command + "END\n" + command)
			}
			addr := proctest.StartReplica(t).Addr()
			pattern := strings.ReplaceAll(regexp.QuoteMeta(tidy(want)), "…", ".*")
			if got := shell(t, addr, script.String()); !regexp.MustCompile("^" + pattern + "$").MatchString(tidy(got)) {
				t.Errorf("the page has\n%s\nbut the commands give\n%s", want, got)
			}
			if audit, err := proctest.API(t, addr).Audit(t.Context(), &pb.AuditRequest{}); !audit.GetConsistent() {
				t.Errorf("Audit = %v, %v", audit, err)
			}
		})
	}
}

var spaces = regexp.MustCompile(" +")

// tidy takes out the padding of columns, whose width depends on what … stands for.
func tidy(text string) string { return spaces.ReplaceAllString(text, " ") }

// commandsOf returns the lines that are typed in a transcript.
func commandsOf(transcript string) (commands []string) {
	for line := range strings.Lines(transcript) {
		if command, typed := strings.CutPrefix(line, "$ "); typed {
			commands = append(commands, command)
		}
	}
	return commands
}

// shell runs a script whose inventoryctl talks to a server, and returns what it prints.
func shell(t *testing.T, addr, script string) string {
	path := filepath.Dir(proctest.Binary(t, proctest.Inventoryctl)) + string(os.PathListSeparator) + os.Getenv("PATH")
	sh := proctest.Command(t, "sh", "-c", script)
	sh.Env = append(sh.Env, "PATH="+path, "INVENTORY_ADDR="+addr)
	output, _ := sh.CombinedOutput() // A recipe may end with a refusal, and any error is in the output.
	return string(output)
}
