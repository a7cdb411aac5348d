package server

import (
	"fmt"
	"net"
	"strconv"

	"github.com/inventoryd/inventoryd/internal/api/admission"
	httpapi "github.com/inventoryd/inventoryd/internal/api/http"
	"github.com/inventoryd/inventoryd/internal/console"
)

// HTTPURL returns where this host reaches the JSON API and the console, as in
// http://127.0.0.1:50080. It is empty without Config.HTTPListen.
func (s *Server) HTTPURL() string {
	if s.httpListener == nil {
		return ""
	}
	host, scheme := s.httpHost(), "http://"
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	if s.certificates != nil {
		scheme = "https://"
	}
	return scheme + net.JoinHostPort(host, strconv.Itoa(s.httpListener.Addr().(*net.TCPAddr).Port))
}

func (s *Server) httpHost() string {
	host, _, _ := net.SplitHostPort(s.config.HTTPListen) // Config.check has resolved it.
	return host
}

func (s *Server) listenHTTP(addr *net.TCPAddr) error {
	if addr == nil {
		return nil
	}
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --http-listen", err)
	}
	s.httpListener = listener
	s.onClose(func() { listener.Close() })
	return nil
}

func (s *Server) newHTTP(api *admission.Registrar) *httpapi.Server {
	config := httpapi.Config{
		API: api, Trace: s.trace, Console: console.Handler(), Health: s.health, Logger: s.logger,
		HeaderTimeout: handshakeTimeout, MaxHeaderBytes: maxHeaderBytes,
		Hosts: append([]string{s.httpHost()}, s.config.HTTPHosts...),
		// A site that points its own name at this server has no token for it, and no certificate of it has that name.
		AnyHost: len(s.config.HTTPHosts) == 0 && (s.tokens != nil || s.certificates != nil),
	}
	if s.certificates != nil {
		config.TLS = s.certificates.Config("h2", "http/1.1")
	}
	return httpapi.NewServer(config)
}
