package stockfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/shell"
)

// maxUnzipped bounds the memory or disk that a small compressed file can take. It leaves ample
// room for a sheet with the most rows that Excel allows.
const maxUnzipped = 2 << 30

// largePart is the size from which a sheet, or the workbook's shared strings, is unzipped to disk.
// Tests lower it.
var largePart int64 = 16 << 20

const (
	zipMagic = "PK\x03\x04"
	oleMagic = "\xd0\xcf\x11\xe0"
)

var errNotAWorkbook = errors.New("the file is neither CSV nor an .xlsx workbook that can be read; save it as one, with no password")

// workbook is an open .xlsx file.
type workbook struct {
	*excelize.File
	from1904 bool               // Its dates count days from 1904 and not from 1900.
	markup   map[string]*markup // of each sheet
}

// readWorkbook unzips a workbook's large parts into a temporary folder, to save memory. If there
// is no such folder, or no room in it, it keeps them in memory.
func readWorkbook(ctx context.Context, data []byte, options *Options) (*File, []Problem) {
	if dir, err := os.MkdirTemp("", "inventoryctl-"); err == nil {
		defer os.RemoveAll(dir)
		book, problem := openWorkbook(data, excelize.Options{TmpDir: dir, UnzipXMLSizeLimit: largePart})
		if problem != nil {
			return nil, []Problem{*problem}
		}
		defer book.Close()
		if file, problems := book.read(ctx, options); filesCanGrow(dir) {
			return file, problems
		}
	}
	book, problem := openWorkbook(data, excelize.Options{UnzipXMLSizeLimit: maxUnzipped})
	if problem != nil {
		return nil, []Problem{*problem}
	}
	return book.read(ctx, options)
}

// filesCanGrow is false if a write to a folder's files may have failed for want of room.
// excelize ignores such a failure, and then reads the texts that it lost as blank cells.
func filesCanGrow(dir string) bool {
	const block = 64 << 10
	entries, err := os.ReadDir(dir)
	return err == nil && !slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		file, err := os.OpenFile(filepath.Join(dir, entry.Name()), os.O_WRONLY|os.O_APPEND, 0)
		if err == nil {
			_, err = file.Write(make([]byte, block))
			err = errors.Join(err, file.Close())
		}
		return err != nil
	})
}

func openWorkbook(data []byte, storage excelize.Options) (workbook, *Problem) {
	storage.UnzipSizeLimit = maxUnzipped
	file, err := excelize.OpenReader(bytes.NewReader(data), storage)
	if err != nil {
		return workbook{}, &Problem{1, fmt.Errorf("%w (%w)", errNotAWorkbook, err)}
	}
	markup, err := readMarkup(data)
	if err != nil {
		return workbook{}, &Problem{1, fmt.Errorf("%w (it is damaged: %w)", errNotAWorkbook, err)}
	}
	if len(file.GetSheetList()) == 0 {
		return workbook{}, &Problem{1, errNotAWorkbook}
	}
	properties, _ := file.GetWorkbookProps() // The list of sheets came from the same part.
	return workbook{file, properties.Date1904 != nil && *properties.Date1904, markup}, nil
}

func (b workbook) read(ctx context.Context, options *Options) (*File, []Problem) {
	t, problem := b.findTable(options)
	if problem != nil {
		return nil, []Problem{*problem}
	}
	return readTable(ctx, t, options)
}

// findTable picks the one visible sheet that has a header, or the sheet that the options name.
func (b workbook) findTable(options *Options) (*table, *Problem) {
	var closest *header
	var found []*table
	var flags []string
	for _, sheet := range b.GetSheetList() {
		if visible, _ := b.GetSheetVisible(sheet); !strings.EqualFold(typeable(sheet), typeable(options.Sheet)) && (options.Sheet != "" || !visible) {
			continue
		}
		h := b.findHeader(sheet, options)
		if h == nil {
			continue
		}
		closest = likelier(closest, h)
		if h.usable() {
			found = append(found, &table{header: h, sheet: sheet, records: b.records(sheet, h.line)})
			flags = append(flags, shell.Flag("--sheet", typeable(sheet)))
		}
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return nil, &Problem{1, fmt.Errorf("several sheets have stock; choose with %s", strings.Join(flags, " or "))}
	case closest == nil && options.Sheet != "":
		return nil, &Problem{1, fmt.Errorf("sheet %q is missing or empty; the workbook has %q", options.Sheet, b.GetSheetList())}
	default:
		return nil, closest.shortcoming()
	}
}

// findHeader returns a sheet's header, or else the row that is most like one.
func (b workbook) findHeader(sheet string, options *Options) (closest *header) {
	for rec, err := range b.records(sheet, 0) {
		if err != nil || rec.line > headerLines {
			break
		}
		h := newHeader(rec, options)
		if h.usable() {
			return h
		}
		closest = likelier(closest, h)
	}
	return closest
}
