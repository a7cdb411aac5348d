package access

import (
	"bytes"
	"os"
	"slices"
	"sync/atomic"
)

// reloading is a value parsed from files. It compares contents rather than times,
// so it follows an edit, a rename and a swapped link alike.
type reloading[T any] struct {
	paths []string
	// parse may return a value beside an error, if only a part of the files is bad.
	parse    func(contents [][]byte) (*T, error)
	contents [][]byte
	problem  error // of contents
	current  atomic.Pointer[T]
}

// Reload reads the files, and reports whether the value changed and what is wrong with them.
// If they give no value, the last one stays in force. One goroutine calls it.
func (r *reloading[T]) Reload() (changed bool, err error) {
	contents := make([][]byte, len(r.paths))
	for i, path := range r.paths {
		if contents[i], err = os.ReadFile(path); err != nil {
			return false, err
		}
	}
	if slices.EqualFunc(contents, r.contents, bytes.Equal) {
		return false, r.problem
	}
	value, err := r.parse(contents)
	r.contents, r.problem = contents, err
	if value != nil {
		r.current.Store(value)
	}
	return value != nil, err
}
