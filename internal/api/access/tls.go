package access

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
)

// Certificates is the server's certificate and key, and the authorities that it
// trusts to vouch for clients.
type Certificates struct{ reloading[tls.Config] }

// LoadCertificates reads PEM files. With a clientCA, every connection must
// present a certificate that it signed.
func LoadCertificates(cert, key, clientCA string) (*Certificates, error) {
	c := &Certificates{reloading[tls.Config]{paths: []string{cert, key}, parse: parseCertificates}}
	if clientCA != "" {
		c.paths = append(c.paths, clientCA)
	}
	_, err := c.Reload()
	return c, err
}

func parseCertificates(contents [][]byte) (*tls.Config, error) {
	pair, err := tls.X509KeyPair(contents[0], contents[1])
	if err != nil {
		return nil, err
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	if len(contents) > 2 {
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
		if !config.ClientCAs.AppendCertsFromPEM(contents[2]) {
			return nil, errors.New("the client CA file has no PEM certificate")
		}
	}
	return config, nil
}

// Config gives each new connection the files as they were last loaded, and offers it some protocols.
func (c *Certificates) Config(protocols ...string) *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		config := c.current.Load().Clone()
		config.NextProtos = protocols
		return config, nil
	}}
}
