package http

import (
	"mime"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/inventoryd/inventoryd/internal/api/status"
	"github.com/inventoryd/inventoryd/internal/inventory"
)

// refusal is the answer to a request that never becomes a call.
type refusal struct {
	httpStatus int
	status     error
}

func newRefusal(httpStatus int, reason inventory.Reason, message string) *refusal {
	return &refusal{httpStatus, status.Of(&inventory.Error{Reason: reason, Message: message})}
}

var (
	otherHost = newRefusal(http.StatusForbidden, inventory.ReasonPermissionDenied,
		"the server does not answer to this host name; call it by its IP address, or add the name to --http-hosts")
	otherSite = newRefusal(http.StatusForbidden, inventory.ReasonPermissionDenied,
		"a page of another site may not call this server; call it from that site's back end")
	noMethod = newRefusal(http.StatusNotFound, inventory.ReasonInvalidArgument,
		"there is no such method; POST to "+pathPrefix+"METHOD, with one of the methods in /openapi.json")
	notPost = newRefusal(http.StatusMethodNotAllowed, inventory.ReasonInvalidArgument, "call every method with POST")
	notJSON = newRefusal(http.StatusUnsupportedMediaType, inventory.ReasonInvalidArgument,
		"send the header `Content-Type: application/json`, and a body in UTF-8 that is not compressed")
	hasQuery = newRefusal(http.StatusBadRequest, inventory.ReasonInvalidArgument,
		"the address must have no query; put the request's fields in the body")
	badTimeout = newRefusal(http.StatusBadRequest, inventory.ReasonInvalidArgument,
		"Grpc-Timeout must be up to 8 digits and a unit, as in 5S or 500m")
)

var sameOrigin = http.NewCrossOriginProtection()

// check refuses what is neither a well-formed call nor a request for a file.
//
// It also keeps other sites' pages out. A browser lets them send JSON only after a preflight, which is
// never granted, and it says which site a request is from. A site that points its own name at
// this server gets past both, but not past the check of the host name.
func (s *Server) check(r *http.Request, m *method) *refusal {
	isRead := r.Method == http.MethodGet || r.Method == http.MethodHead
	switch {
	case !s.answersTo(r.Host):
		return otherHost
	case sameOrigin.Check(r) != nil:
		return otherSite
	case m == nil && isRead && !strings.HasPrefix(r.URL.Path, pathPrefix):
		return nil
	case m == nil:
		return noMethod
	case r.Method != http.MethodPost:
		return notPost
	case !isPlainJSON(r.Header):
		return notJSON
	case r.URL.RawQuery != "":
		return hasQuery
	}
	return nil
}

func (s *Server) answersTo(hostPort string) bool {
	if s.config.AnyHost {
		return true
	}
	host := (&url.URL{Host: hostPort}).Hostname()
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	isHost := func(name string) bool { return strings.EqualFold(name, host) }
	return isHost("localhost") || slices.ContainsFunc(s.config.Hosts, isHost)
}

func isPlainJSON(header http.Header) bool {
	kind, parameters, err := mime.ParseMediaType(header.Get("Content-Type"))
	unsetOr := func(value, only string) bool { return value == "" || strings.EqualFold(value, only) }
	return err == nil && kind == "application/json" &&
		unsetOr(parameters["charset"], "utf-8") && unsetOr(header.Get("Content-Encoding"), "identity")
}

// shieldFromOtherSites keeps their pages from framing or loading an answer, and from holding on to its window.
func shieldFromOtherSites(header http.Header) {
	header.Set("X-Frame-Options", "DENY")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
}
