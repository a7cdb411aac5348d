package conn

import (
	"time"

	"github.com/gomodule/redigo/redis"
)

// loginRetryInterval is how often a connection offers a password that was refused.
const loginRetryInterval = 2 * time.Second

// credentials have a password or a file, and are zero if no login is needed.
type credentials struct {
	user, password string
	file           *passwordFile
}

// A session is how a connection logged in with a password file.
type session struct {
	credentials
	offered   *string   // the file's password at the last attempt
	refusedAt time.Time // zero if that was accepted
}

// login logs a new connection in.
func (conn *connection) login(c credentials) error {
	switch {
	case c == credentials{}:
		return nil
	case c.file == nil:
		return conn.auth(c.user, c.password, "the user and password in the URL")
	}
	c.file.reload()
	conn.session.credentials = c
	return conn.loginFromFile()
}

// renewLogin logs an open connection in again if its password file has changed. A service that
// takes short-lived tokens closes the connection otherwise.
//
// A new connection would do as well, but each one makes the primary suspect and has every catalog
// checked for lost data. A refusal is no error, because Redis then keeps the earlier login.
func (conn *connection) renewLogin() error {
	s := &conn.session
	if s.file == nil {
		return nil
	}
	retry := !s.refusedAt.IsZero() && time.Since(s.refusedAt) > loginRetryInterval
	if s.offered == s.file.current.Load() && !retry {
		return nil
	}
	if err := conn.loginFromFile(); !isMisconfigured(err) {
		return err
	}
	return nil
}

// loginFromFile falls back on earlier passwords, because the file may change before Redis does.
func (conn *connection) loginFromFile() error {
	s := &conn.session
	source := "the user in the URL and the password in its " + s.file.option
	s.offered, s.refusedAt = s.file.current.Load(), time.Time{}
	err := conn.auth(s.user, *s.offered, source)
	if err == nil {
		s.file.noteAccepted(s.offered)
	}
	if !isMisconfigured(err) {
		return err
	}
	s.refusedAt = time.Now()
	for _, earlier := range s.file.noteRefused(s.offered, conn.socket.RemoteAddr().String()) {
		if err := conn.auth(s.user, earlier, source); !isMisconfigured(err) {
			return err
		}
	}
	return err
}

func (conn *connection) auth(user, password, source string) error {
	args := redis.Args{user, password}
	if user == "" {
		args = args[1:]
	}
	_, err := conn.Do("AUTH", args...)
	if code := errorCode(err); code != "" {
		// Report only the code, because a server that does not know AUTH echoes the password.
		return misconfiguration(source + " were refused (" + code + ")")
	}
	return err
}

// watchPasswords keeps the password files fresh, for the connections that are already open.
func (db *DB) watchPasswords() {
	for _, file := range []*passwordFile{db.target.login.file, db.target.sentinelLogin.file} {
		if file != nil {
			file.logger = db.logger
			db.workers.Go(func() { poll(db.lifetime, pollInterval, file.reload) })
		}
	}
}
