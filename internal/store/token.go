package store

import (
	"encoding/base64"
	"strings"

	"github.com/inventoryd/inventoryd/internal/inventory"
)

var errPageToken = inventory.Invalidf("page_token must be the next_page_token of the same list")

// A page token is a letter that names the list, followed by the position to resume at.
const (
	tokenStock        = "s"
	tokenCatalogs     = "c"
	tokenReservations = "r"
	tokenOrders       = "o"
)

func encodeToken(list, position string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(list + position))
}

func decodeToken(list, token string) (string, error) {
	if token == "" {
		return "", nil
	}
	raw, err := base64.RawURLEncoding.DecodeString(token)
	position, ok := strings.CutPrefix(string(raw), list)
	if err != nil || !ok {
		return "", errPageToken
	}
	return position, nil
}

// decodeName decodes the token of a list that resumes after a name.
func decodeName(list, token string) (string, error) {
	name, err := decodeToken(list, token)
	if err == nil && token != "" && inventory.CheckText("", name) != nil {
		return "", errPageToken
	}
	return name, err
}
