package http

import (
	_ "embed"
	"net/http"
	"strings"
	"time"
)

// openAPI is generated from the proto and openapi.yaml.
//
//go:embed inventory.swagger.json
var openAPI string

// serveOpenAPI needs no token, because the file is the same for every server.
func serveOpenAPI(w http.ResponseWriter, r *http.Request) {
	http.ServeContent(w, r, "openapi.json", time.Time{}, strings.NewReader(openAPI))
}
