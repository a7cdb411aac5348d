// Package script holds the Lua that takes orders and commits changes, and the Go functions that call it.
//
// Each file in lua/ is a module that returns a table and imports others with require. Redis runs a script from the top on every
// call, so the bundle loads a module only when it is first required. A call therefore does not pay for features that it does not
// use.
package script

import (
	"embed"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/inventoryd/inventoryd/internal/store/format"
)

//go:embed lua/*.lua
var files embed.FS

// PageBytes is the approximate limit on the answer to one query.
const PageBytes = 256 << 10

// Constants returns the script's constants: those of the format, and the bounds
// that keep one call to some milliseconds. A unit of work is about one cart line.
func Constants() format.Constants {
	c := format.LuaConstants()
	// MAX_WORK is the allowance of a call's steps, and SWEEP_WORK that of expiring holds or making offers.
	c.Number("MAX_WORK", 3000)
	c.Number("SWEEP_WORK", 800)
	c.Number("BYTES_PER_WORK", 256)
	// WAKE_PAGE is how many queues of waiters one call may wake.
	c.Number("WAKE_PAGE", 250)
	// One command reads about READ_BYTES of records at most. A record counts as SMALL_RECORD bytes until a larger one has been seen.
	c.Number("READ_BYTES", 1<<20)
	c.Number("SMALL_RECORD", 4<<10)
	// RATION_BYTES is a catalog's daily quota of routine changes on a full Redis.
	c.Number("RATION_BYTES", 256<<10)
	// GROUP_IDS is the most ids in one member of an expiry index.
	c.Number("GROUP_IDS", 250)
	c.Number("BACKFILL_PAGE", 1000)
	c.Number("PAGE_BYTES", PageBytes)
	// A page of a copy has up to COPY_PAGE members, or about JOURNAL_PAGE bytes of the journal.
	c.Number("COPY_PAGE", 2000)
	c.Number("JOURNAL_PAGE", 1<<20)
	// A copy ends when it is this many bytes or milliseconds behind the journal, or is the idlest of more than MAX_COPIES.
	c.Number("JOURNAL_BYTES", 128<<20)
	c.Number("JOURNAL_BYTES_IF_FULL", 8<<20)
	c.Number("JOURNAL_AGE", time.Hour.Milliseconds())
	c.Number("MAX_COPIES", 16)
	return c
}

// Bundle is modules joined into one script.
type Bundle struct {
	Source string
	files  []bundledFile
}

// bundledFile is a file, with the number of lines that come before it in the bundle.
type bundledFile struct {
	name   string
	offset int
}

// The modules are the branches of one function, so that a call makes no closure for those that it does not load.
const (
	loaderStart = "local require\nlocal function load(name) if false then\n"
	loaderEnd   = `end end
local loaded = {}
function require(name)
  local module = loaded[name]
  if not module then
    module = load(name)
    loaded[name] = module
  end
  return module
end
`
)

var (
	constantUse = regexp.MustCompile(`\bF\.[A-Z][A-Z0-9_]*`)
	requireUse  = regexp.MustCompile(`require\('(\w+)'\)`)
	lineUse     = regexp.MustCompile(`(?:@?user_script|<string>|^):(\d+)`)
)

// Main returns the script of the catalogs.
func Main(constants format.Constants) *Bundle {
	var modules []string
	for _, op := range operations {
		modules = append(modules, op.Module)
	}
	return bundle("main", modules, constants)
}

// Registry returns the script of the list of catalogs.
func Registry() *Bundle { return bundle("registry", nil, Constants()) }

// Poll returns the script that reports which ledgers have grown.
func Poll() *Bundle { return bundle("poll", nil, Constants()) }

// Load returns the script that loads a copy of a catalog.
func Load() *Bundle { return bundle("load", nil, Constants()) }

// bundle joins a main file, the given modules and everything that they require. It panics on a missing file or constant. The files
// are embedded, so any test would catch that.
func bundle(main string, modules []string, constants format.Constants) *Bundle {
	b := &Bundle{Source: loaderStart}
	last := read(main, constants)
	for pending := append(required(last), modules...); len(pending) > 0; pending = pending[1:] {
		name := pending[0]
		if !slices.ContainsFunc(b.files, func(file bundledFile) bool { return file.name == name }) {
			source := read(name, constants)
			b.add(name, "elseif name == '"+name+"' then ", source)
			pending = slices.Insert(pending, 1, required(source)...)
		}
	}
	b.Source += loaderEnd
	b.add(main, "", last)
	return b
}

func (b *Bundle) add(name, opening, source string) {
	b.files = append(b.files, bundledFile{name: name, offset: strings.Count(b.Source, "\n")})
	b.Source += opening + source
}

// read returns a file with the value of each constant in place of its name.
func read(name string, constants format.Constants) string {
	source, err := files.ReadFile("lua/" + name + ".lua")
	if err != nil {
		panic(err)
	}
	return constantUse.ReplaceAllStringFunc(string(source), func(use string) string {
		literal, ok := constants[strings.TrimPrefix(use, "F.")]
		if !ok {
			panic(name + ".lua uses the unknown constant " + use)
		}
		return literal
	})
}

func required(source string) (names []string) {
	for _, use := range requireUse.FindAllStringSubmatch(source, -1) {
		names = append(names, use[1])
	}
	return names
}

// Locate replaces the bundle's line numbers in a Lua error with file names and lines.
func (b *Bundle) Locate(message string) string {
	return lineUse.ReplaceAllStringFunc(message, func(use string) string {
		line, _ := strconv.Atoi(lineUse.FindStringSubmatch(use)[1])
		for _, file := range slices.Backward(b.files) {
			if line > file.offset {
				return fmt.Sprintf("%s.lua:%d", file.name, line-file.offset)
			}
		}
		return use
	})
}
