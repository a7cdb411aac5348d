package format

import "strconv"

// Values is a sequence of JSON values, each followed by a comma, so that sequences can be joined by appending. The script reads a
// whole batch with one cjson.decode, which costs Redis far less than one argument for each value.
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
	return v.Close()
}

// Open starts an array, and Close ends it.
func (v Values) Open() Values { return append(v, '[') }

func (v Values) Close() Values {
	if v[len(v)-1] == ',' {
		v = v[:len(v)-1]
	}
	return append(v, ']', ',')
}

// JSON returns a sequence of exactly one value as a JSON document.
func (v Values) JSON() []byte { return v[:len(v)-1] }
