package server

import "testing"

func TestOnlyLoopbackIsOpenByDefault(t *testing.T) {
	guarded := []Config{{TokensFile: "tokens"}, {TLSCert: "cert", TLSKey: "key", TLSClientCA: "ca"}, {AllowAnonymous: true}}
	open := []Config{{}, {TLSCert: "cert", TLSKey: "key"}}
	for listen, loopback := range map[string]bool{
		"127.0.0.1:1": true, "127.0.0.9:1": true, "[::1]:1": true, "localhost:1": true,
		":1": false, "0.0.0.0:1": false, "[::]:1": false, "192.0.2.1:1": false,
	} {
		for i, config := range append(guarded, open...) {
			config.Listen = listen
			if _, _, err := config.check(); (err == nil) != (loopback || i < len(guarded)) {
				t.Errorf("%+v: got %v", config, err)
			}
		}
	}
}
