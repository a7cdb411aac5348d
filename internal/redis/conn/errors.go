package conn

import (
	"errors"
	"io"
	"strings"

	"github.com/gomodule/redigo/redis"
)

var (
	// ErrTryAgain means that nothing ran because the keys' slot is migrating, or
	// because the keys span slots, in which case Clustered now says so.
	ErrTryAgain = errors.New("the catalog is moving to another Redis shard")
	// ErrScript means that the script itself raised an error.
	ErrScript = errors.New("the Redis script failed")
)

// A misconfiguration is a failure that waiting does not cure.
type misconfiguration string

func (m misconfiguration) Error() string { return string(m) }

func isMisconfigured(err error) bool {
	switch errorCode(err) {
	case "NOAUTH", "WRONGPASS", "NOPERM":
		return true
	}
	_, is := errors.AsType[misconfiguration](err)
	return is
}

// errorCode returns the first word of the error reply within err, if there is one.
func errorCode(err error) string {
	reply, _ := errors.AsType[redis.Error](err)
	code, _, _ := strings.Cut(string(reply), " ")
	return code
}

// unlessDenied returns err, unless it says that Redis lacks the command or denies it to this user.
func unlessDenied(err error) error {
	if code := errorCode(err); code != "" && code != "BUSY" && code != "LOADING" {
		return nil
	}
	return err
}

// closeQuietly closes a connection whose last reply has been read or given up on.
func closeQuietly(c io.Closer) { _ = c.Close() }
