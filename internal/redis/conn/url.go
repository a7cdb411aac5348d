package conn

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
)

type mode int

const (
	modeSingle mode = iota
	modeSentinel
	modeCluster
)

// A target is a parsed Redis URL.
type target struct {
	mode          mode
	network       string
	addrs         []string
	group         string // the name under which Sentinel monitors the primary
	database      int
	login         credentials
	sentinelLogin credentials
	tls           *tls.Config // nil for plain text
}

var schemes = map[string]mode{
	"redis": modeSingle, "rediss": modeSingle, "unix": modeSingle,
	"redis+sentinel": modeSentinel, "rediss+sentinel": modeSentinel,
	"redis+cluster": modeCluster, "rediss+cluster": modeCluster,
}

const escapeHint = "percent-encode any of / ? # @ % in a password"

// parseURL quotes no part of a URL that it rejects: when a URL is malformed,
// any part of it may be the password.
func parseURL(raw string) (*target, error) {
	scheme, rest, _ := strings.Cut(raw, "://")
	m, known := schemes[scheme]
	if !known {
		return nil, errors.New("it must start with redis://, redis+sentinel://, redis+cluster:// (rediss for TLS) or unix://")
	}
	// net/url knows only one host, so the list is cut out and parsed apart.
	end := strings.IndexAny(rest+"/", "/?#")
	start := strings.LastIndexByte(rest[:end], '@') + 1
	hosts := rest[start:end]
	u, err := url.Parse("redis://" + rest[:start] + "host" + rest[end:])
	if err != nil || u.Fragment != "" {
		return nil, errors.New("it is malformed; " + escapeHint)
	}
	t := &target{mode: m, network: "tcp"}
	if scheme == "unix" {
		if hosts != "" || u.Path == "" {
			return nil, errors.New("a socket is given as unix:///absolute/path")
		}
		t.network, t.addrs = "unix", []string{u.Path}
	} else if err := cmp.Or(t.parseHosts(hosts), t.parsePath(u.Path)); err != nil {
		return nil, err
	}
	return t, t.parseOptions(u, strings.HasPrefix(scheme, "rediss"))
}

// parseLogin takes the password from the file that the option names, if the URL has that option.
func parseLogin(user, password string, options url.Values, option string) (c credentials, err error) {
	c = credentials{user: user, password: password}
	if !options.Has(option) {
		return c, nil
	}
	if password != "" {
		return c, fmt.Errorf("it has both a password and %s: leave one out", option)
	}
	c.file, err = openPasswordFile(option, options.Get(option))
	return c, err
}

func (t *target) parseHosts(list string) error {
	defaultPort := "6379"
	if t.mode == modeSentinel {
		defaultPort = "26379"
	}
	for host := range strings.SplitSeq(list, ",") {
		u, err := url.Parse("//" + host)
		if err != nil || u.Hostname() == "" {
			return errors.New("each address must be host or host:port; " + escapeHint)
		}
		port := cmp.Or(u.Port(), defaultPort)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return errors.New("a port is above 65535")
		}
		t.addrs = append(t.addrs, net.JoinHostPort(u.Hostname(), port))
	}
	if t.mode == modeSingle && len(t.addrs) > 1 {
		return errors.New("several addresses need redis+sentinel:// or redis+cluster://")
	}
	return nil
}

func (t *target) parsePath(path string) error {
	if strings.Contains(path, "@") {
		return errors.New("it has an @ after the address; " + escapeHint)
	}
	path = strings.Trim(path, "/")
	if t.mode == modeSentinel {
		if t.group, path, _ = strings.Cut(path, "/"); t.group == "" {
			return errors.New("it must name the primary: redis+sentinel://host:port,host:port/NAME")
		}
	}
	database, err := strconv.ParseUint(cmp.Or(path, "0"), 10, 31)
	if err != nil {
		return errors.New("its path must be a database number")
	}
	if t.mode == modeCluster && database != 0 {
		return errors.New("a Cluster has only database 0")
	}
	t.database = int(database)
	return nil
}

func (t *target) parseOptions(u *url.URL, useTLS bool) error {
	allowed := []string{"password_file"}
	if useTLS {
		allowed = append(allowed, "ca", "cert", "key", "server_name")
	}
	if t.mode == modeSentinel {
		allowed = append(allowed, "sentinel_user", "sentinel_password", "sentinel_password_file")
	}
	options, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return errors.New("its options are malformed; " + escapeHint)
	}
	for name := range options {
		if !slices.Contains(allowed, name) {
			return errors.New("it has an unknown option: any URL takes password_file, rediss takes ca, cert, key and server_name, " +
				"and Sentinel takes sentinel_user, sentinel_password and sentinel_password_file")
		}
	}
	password, given := u.User.Password()
	if u.User != nil && !given && !options.Has("password_file") {
		return errors.New("write user:password@, or :password@ for the default user, or add the option password_file")
	}
	if t.login, err = parseLogin(u.User.Username(), password, options, "password_file"); err != nil {
		return err
	}
	t.sentinelLogin, err = parseLogin(options.Get("sentinel_user"), options.Get("sentinel_password"), options, "sentinel_password_file")
	if err == nil && useTLS {
		t.tls, err = loadTLS(options)
	}
	return err
}

func loadTLS(options url.Values) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: options.Get("server_name")}
	if options.Has("ca") {
		pem, err := os.ReadFile(options.Get("ca"))
		if err != nil {
			return nil, fmt.Errorf("option ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, errors.New("option ca: the file holds no PEM certificate")
		}
	}
	if options.Has("cert") || options.Has("key") {
		// Read at each handshake, so that a renewed certificate needs no restart.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(options.Get("cert"), options.Get("key"))
			return &pair, err
		}
		if _, err := config.GetClientCertificate(nil); err != nil {
			return nil, fmt.Errorf("options cert and key: %w", err)
		}
	}
	return config, nil
}
