package stockfile

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

// markup is what a sheet's XML says besides its values. excelize would load the whole sheet into
// memory to tell it.
type markup struct {
	merges []cellRange // by their first line
	// uncalculated has the columns, on each line, whose formula has no result that can be trusted.
	uncalculated map[int][]int
}

// cellRange includes its ends. Lines count from 1 and columns from 0.
type cellRange struct{ top, bottom, left, right int }

// workbookIndex is the part of a workbook that lists its sheets.
type workbookIndex struct {
	Sheets []struct {
		Name string `xml:"name,attr"`
		ID   string `xml:"id,attr"`
	} `xml:"sheets>sheet"`
	Calculation struct {
		// A program that writes formulas without calculating them sets OnLoad, and a spreadsheet clears it.
		OnLoad bool `xml:"fullCalcOnLoad,attr"`
	} `xml:"calcPr"`
}

// relationships is the part that says where the parts named by another one are.
type relationships struct {
	Links []struct {
		ID     string `xml:"Id,attr"`
		Type   string `xml:"Type,attr"`
		Target string `xml:"Target,attr"`
	} `xml:"Relationship"`
}

// readMarkup returns the markup of each sheet by its name. It also finds a part with a wrong
// checksum or malformed XML, which excelize would read as far as it makes sense.
func readMarkup(data []byte) (map[string]*markup, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	index, parts, err := readIndex(archive)
	if err != nil {
		return nil, err
	}
	scanned := map[string]*markup{}
	for _, part := range archive.File {
		scanner := markupScanner{allStale: index.Calculation.OnLoad, uncalculated: map[int][]int{}}
		content, err := part.Open()
		if err == nil {
			err = errors.Join(scanner.scan(part.Name, content), content.Close())
		}
		if err != nil {
			return nil, err
		}
		slices.SortFunc(scanner.merges, func(a, b cellRange) int { return cmp.Compare(a.top, b.top) })
		scanned[strings.ReplaceAll(part.Name, `\`, "/")] = &markup{scanner.merges, scanner.uncalculated}
	}
	sheets := map[string]*markup{}
	for _, sheet := range index.Sheets {
		sheets[sheet.Name] = scanned[parts[sheet.ID]]
	}
	return sheets, nil
}

// readIndex also returns the name of the part for each id that the index uses.
func readIndex(archive fs.FS) (index workbookIndex, parts map[string]string, _ error) {
	var root, links relationships
	if err := decodePart(archive, "_rels/.rels", &root); err != nil {
		return index, nil, err
	}
	var name string
	for _, link := range root.Links {
		if strings.HasSuffix(link.Type, "/officeDocument") {
			name = partName("", link.Target)
		}
	}
	folder, base := path.Split(name)
	err := cmp.Or(decodePart(archive, name, &index), decodePart(archive, folder+"_rels/"+base+".rels", &links))
	parts = map[string]string{}
	for _, link := range links.Links {
		parts[link.ID] = partName(folder, link.Target)
	}
	return index, parts, err
}

func partName(folder, target string) string {
	if absolute, ok := strings.CutPrefix(target, "/"); ok {
		return absolute
	}
	return path.Join(folder, target)
}

func decodePart[T workbookIndex | relationships](archive fs.FS, name string, into *T) error {
	content, err := fs.ReadFile(archive, name)
	if err != nil {
		return err
	}
	return xml.Unmarshal(content, into)
}

// markupScanner collects the markup of one part.
type markupScanner struct {
	allStale     bool
	merges       []cellRange
	uncalculated map[int][]int

	// These describe the latest cell.
	line, column                           int
	isText, hasFormula, hasResult, inValue bool
}

func (s *markupScanner) scan(name string, content io.Reader) (err error) {
	if strings.HasSuffix(name, ".xml") {
		for decoder := xml.NewDecoder(content); err == nil; {
			var token xml.Token
			token, err = decoder.Token()
			s.see(token)
		}
		if _, malformed := errors.AsType[*xml.SyntaxError](err); malformed {
			return err
		}
	}
	_, err = io.Copy(io.Discard, content) // The checksum is compared at the end.
	return err
}

func (s *markupScanner) see(token xml.Token) {
	switch token := token.(type) {
	case xml.StartElement:
		s.start(token)
	case xml.CharData:
		s.hasResult = s.hasResult || s.inValue
	case xml.EndElement:
		s.inValue = false
		if token.Name.Local == "c" && s.hasFormula && (s.allStale || !s.hasResult) {
			s.uncalculated[s.line] = append(s.uncalculated[s.line], s.column)
		}
	}
}

// start notes an element. A row or a cell that does not give its place follows the one before.
func (s *markupScanner) start(element xml.StartElement) {
	switch element.Name.Local {
	case "row":
		s.line, s.column = s.line+1, -1
		if line, err := strconv.Atoi(attribute(element, "r")); err == nil {
			s.line = line
		}
	case "c":
		s.column++
		if column, _, err := excelize.CellNameToCoordinates(attribute(element, "r")); err == nil {
			s.column = column - 1
		}
		s.isText, s.hasFormula, s.hasResult = attribute(element, "t") == "str", false, false
	case "f":
		s.hasFormula = true
	case "v":
		s.inValue, s.hasResult = true, s.isText // Only a text can be an empty result.
	case "mergeCell":
		first, last, _ := strings.Cut(attribute(element, "ref"), ":")
		left, top, badFirst := excelize.CellNameToCoordinates(first)
		right, bottom, badLast := excelize.CellNameToCoordinates(last)
		if badFirst == nil && badLast == nil {
			s.merges = append(s.merges, cellRange{top, bottom, left - 1, right - 1})
		}
	}
}

func attribute(element xml.StartElement, name string) string {
	for _, attr := range element.Attr {
		if attr.Name.Local == name {
			return attr.Value
		}
	}
	return ""
}

// uncalculatedAt is the problem of a workbook with a formula that has no result. One is enough,
// since the remedy is the same for all.
func uncalculatedAt(line, column int) Problem {
	cell, _ := excelize.CoordinatesToCellName(column+1, line) // Both came from the sheet.
	return Problem{line, fmt.Errorf("the formula in %s has not been calculated; open the workbook in a spreadsheet, recalculate it and save it", cell)}
}
