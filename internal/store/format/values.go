package format

import "strconv"

// Values is a run of JSON values, each followed by a comma, so that runs can be
// encoded by their callers and joined by copying. The script reads a whole batch
// with one cjson.decode, which costs Redis far less than an argument for each value.
type Values []byte

func (v Values) Number(n int64) Values {
	return append(strconv.AppendInt(v, n, 10), ',')
}

func (v Values) Flag(set bool) Values {
	return append(strconv.AppendBool(v, set), ',')
}

func (v Values) Text(s string) Values {
	return append(appendEscapedJSON(append(v, '"'), s), '"', ',')
}

func (v Values) bytes(b []byte) Values {
	return append(appendEscapedJSON(append(v, '"'), b), '"', ',')
}

func appendEscapedJSON[T string | []byte](v Values, s T) Values {
	const hex = "0123456789abcdef"
	from := 0
	for i := range len(s) {
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		v, from = append(v, s[from:i]...), i+1
		switch c {
		case '\t':
			v = append(v, `\t`...)
		case '\r':
			v = append(v, `\r`...)
		default:
			v = append(v, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(v, s[from:]...)
}

func (v Values) Texts(list []string) Values {
	v = v.Open()
	for _, s := range list {
		v = v.Text(s)
	}
	return v.Shut()
}

// Open starts an array and Shut ends it.
func (v Values) Open() Values { return append(v, '[') }

func (v Values) Shut() Values {
	if v[len(v)-1] == ',' {
		v = v[:len(v)-1]
	}
	return append(v, ']', ',')
}

// JSON returns a run of one value as a document.
func (v Values) JSON() []byte { return v[:len(v)-1] }
