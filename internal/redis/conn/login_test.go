package conn_test

import (
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/inventoryd/inventoryd/internal/redis/conn"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

// A logBook collects what a DB logs.
type logBook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBook) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBook) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func (b *logBook) await(t *testing.T, text string) {
	t.Helper()
	proctest.Eventually(t, "the log to say "+text, func() bool { return strings.Contains(b.String(), text) })
}

// openLogged fails the test if the DB ever logs a password. Every password here has "hush" in it.
func openLogged(t *testing.T, url string) (*conn.DB, *logBook) {
	t.Helper()
	book := new(logBook)
	t.Cleanup(func() {
		if strings.Contains(book.String(), "hush") {
			t.Errorf("the log shows a password:\n%s", book)
		}
	})
	return open(t, conn.Config{URL: url, Logger: slog.New(slog.NewTextHandler(book, &slog.HandlerOptions{Level: slog.LevelDebug}))}), book
}

type passwordFile string

func newPasswordFile(t *testing.T, content string) passwordFile {
	f := passwordFile(filepath.Join(t.TempDir(), "password"))
	f.write(t, content)
	return f
}

func (f passwordFile) write(t *testing.T, content string) {
	t.Helper()
	if err := os.WriteFile(string(f), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func (f passwordFile) as(option string) string { return option + "=" + url.QueryEscape(string(f)) }

func asAnn(url string, f passwordFile) string {
	return strings.Replace(url, "://", "://ann@", 1) + "?" + f.as("password_file")
}

func setPasswords(user string, servers []*redistest.Server, passwords ...string) {
	rules := []any{"SETUSER", user, "on", "~*", "+@all", "resetpass"}
	for _, password := range passwords {
		rules = append(rules, ">"+password)
	}
	for _, server := range servers {
		server.Do("ACL", rules...)
	}
}

// logins returns how many times AUTH has succeeded.
func logins(server *redistest.Server) int {
	var calls, failed int
	stats := server.Info("cmdstat_auth")
	_, _ = fmt.Sscanf(stats, "calls=%d", &calls) // There are no stats before the first call.
	if _, rest, found := strings.Cut(stats, "failed_calls="); found {
		_, _ = fmt.Sscan(rest, &failed)
	}
	return calls - failed
}

func TestOpenConnectionsLogInAgainWithEachNewToken(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	servers := []*redistest.Server{server}
	token := func(n int) string { return fmt.Sprint("hush /?#@%&= ", strings.Repeat("x", 2000), n) }
	setPasswords("ann", servers, token(0))
	file := newPasswordFile(t, token(0)+"\r\n")
	db, book := openLogged(t, asAnn(server.URL()+"/3", file))
	wantReply(t, db, "k", "1/0/")
	connections := db.Connections()
	for n := 1; n <= 3; n++ {
		before := logins(server)
		setPasswords("ann", servers, token(n))
		file.write(t, token(n))
		proctest.Eventually(t, "the idle probe to log in", func() bool { return logins(server) == before+1 })
		wantReply(t, db, "k", fmt.Sprint(2*n, "/0/"))
		wantReply(t, db, "k", fmt.Sprint(2*n+1, "/0/"))
		if got := logins(server) - before; got != 2 {
			t.Errorf("two connections logged in %d times", got)
		}
	}
	if db.Connections() != connections {
		t.Error("a connection was replaced")
	}
	if got := strings.Count(book.String(), "accepted the new password"); got != 3 {
		t.Errorf("3 changes were logged %d times", got)
	}
}

func TestNewConnectionsSurviveEveryStateOfARotation(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, redistest.Binary(t), 0, 0)
	servers, keys := slices.Concat(cluster.Shards...), []string{cluster.TagOn(0, "c"), cluster.TagOn(1, "c")}
	setPasswords("ann", servers, "hush-old")
	file := newPasswordFile(t, "hush-old\n")
	db, book := openLogged(t, asAnn(cluster.URL(), file))
	reconnect := func() {
		t.Helper()
		for i, server := range servers {
			server.Do("CLIENT", "KILL", "USER", "ann")
			succeed(t, db, keys[i])
		}
	}

	if err := os.Remove(string(file)); err != nil {
		t.Fatal(err)
	}
	reconnect()
	book.await(t, "cannot read the Redis password")
	for _, content := range []string{"", "hush-n", "hush-new"} { // It is written in place, and before Redis knows.
		file.write(t, content)
		reconnect()
	}
	book.await(t, "refuses the new password")

	// The open connections offer the password again until it is accepted.
	setPasswords("ann", servers[:1], "hush-new")
	book.await(t, "accepted the new password")
	reconnect()
	setPasswords("ann", servers, "hush-new")
	reconnect()
}

func TestOpenConnectionsOutlastAWrongPassword(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	setPasswords("ann", []*redistest.Server{server}, "hush-old")
	file := newPasswordFile(t, "hush-old")
	db, book := openLogged(t, asAnn(server.URL(), file))
	wantReply(t, db, "k", "1/0/")

	setPasswords("ann", []*redistest.Server{server}, "hush-new")
	file.write(t, "hush-typo")
	book.await(t, "refuses the new password")
	wantReply(t, db, "k", "2/0/")

	server.Do("CLIENT", "KILL", "USER", "ann")
	fail(t, db, "k", "password in its password_file were refused (WRONGPASS)")
	book.await(t, "Redis is unavailable")
	file.write(t, "hush-new")
	wantReply(t, db, "k", "3/0/") // A new connection does not wait for the file to be polled.
}

func TestSentinelsFollowAPasswordFile(t *testing.T) {
	t.Parallel()
	group := redistest.StartGroup(t, redistest.Binary(t), 0)
	data := []*redistest.Server{group.Members[0].Server}
	shared, own := newPasswordFile(t, "hush-1"), newPasswordFile(t, "hush-a")
	setPasswords("ann", slices.Concat(data, group.Sentinels), "hush-1")
	setPasswords("watcher", group.Sentinels, "hush-a")
	var admins []redistest.Session
	for _, sentinel := range group.Sentinels {
		admin := sentinel.Connect()
		admin.Do("ACL", "SETUSER", "default", "off")
		admins = append(admins, admin)
	}
	sharing, _ := openLogged(t, asAnn(group.URL(), shared))
	separate, book := openLogged(t, asAnn(group.URL(), shared)+"&sentinel_user=watcher&"+own.as("sentinel_password_file"))

	setPasswords("ann", data, "hush-2")
	for _, admin := range admins {
		admin.Do("ACL", "SETUSER", "ann", "resetpass", ">hush-2")
		admin.Do("ACL", "SETUSER", "watcher", "resetpass", ">hush-b")
	}
	shared.write(t, "hush-2")
	own.write(t, "hush-b")
	book.await(t, `accepted the new password" option=sentinel_password_file`)

	// A new connection to the primary is used only if the Sentinels answer.
	for _, admin := range admins {
		admin.Do("CLIENT", "KILL", "USER", "ann")
		admin.Do("CLIENT", "KILL", "USER", "watcher")
	}
	data[0].Do("CLIENT", "KILL", "USER", "ann")
	succeed(t, sharing, "k")
	succeed(t, separate, "k")
}

func TestBadPasswordFileIsRefusedAtStart(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	setPasswords("ann", []*redistest.Server{server}, "hush")
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	good := newPasswordFile(t, "hush")
	for url, want := range map[string]string{
		asAnn(server.URL(), "hush"):                                            "option password_file: no such file",
		asAnn(server.URL(), passwordFile(pipe)):                                "not a regular file",
		asAnn(server.URL(), passwordFile(t.TempDir())):                         "not a regular file",
		asAnn(server.URL(), newPasswordFile(t, "\n")):                          "is empty",
		asAnn(server.URL(), newPasswordFile(t, "ann\nhush\n")):                 "on one line",
		asAnn(server.URL(), newPasswordFile(t, strings.Repeat("hush", 1<<20))): "larger than 64 KiB",
		asAnn(server.URL(), newPasswordFile(t, "hush-wrong")):                  "password_file were refused (WRONGPASS)",
		asAnn(redistest.Start(t, "--rename-command", "AUTH", "").URL(), good):  "password_file were refused (ERR)",
		"redis://ann:hush@" + server.Addr() + "?" + good.as("password_file"):   "both a password and password_file",
		server.URL() + "?" + good.as("sentinel_password_file"):                 "unknown option",
		"redis+sentinel://" + server.Addr() + "/x?sentinel_password_file=hush": "option sentinel_password_file: no such file",
	} {
		err := openError(t, url)
		if wantError(t, err, want); strings.Contains(err.Error(), "hush") {
			t.Errorf("the error shows the password: %v", err)
		}
	}

	server.Do("ACL", "SETUSER", "default", "resetpass", ">hush")
	wantReply(t, open(t, config(t, server.URL()+"?"+good.as("password_file"))), "k", "1/0/")
}
