package indexsvc

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/smtp"
	"net/textproto"
	"strings"
	"testing"
	"time"

	"github.com/timetrack/timetrack/indexsvc"
	"github.com/timetrack/timetrack/indexsvc/index"
	"github.com/timetrack/timetrack/indexsvc/mailbox"
)

const address, password = "ann@mail.test", "secret"

var shortMail = []byte("From: bob@example.com\r\nSubject: Itinerary 123\r\n\r\nHello.\r\n")

// A user is the only one of a whole mail system, which does not sync, and uses its front doors.
type user struct {
	stopwatch
	*indexsvc.System
	cookie *http.Cookie
}

func newUser(w stopwatch, options indexsvc.Options) user {
	options.FreePorts, options.NoSync, options.Logger = true, true, slog.New(slog.DiscardHandler)
	system, err := indexsvc.Start(options)
	must(w.B, err)
	w.Cleanup(func() { must(w.B, system.Close()) })
	cookie, err := system.Session(w.Context(), address)
	if errors.Is(err, indexsvc.ErrNoUser) {
		_, err = system.AddUser(w.Context(), address, password)
		must(w.B, err)
		cookie, err = system.Session(w.Context(), address)
	}
	must(w.B, err)
	return user{w, system, cookie}
}

func (u user) receive(raw []byte) error {
	return smtp.SendMail(u.Address(indexsvc.MX), nil, "bob@example.com", []string{address}, raw)
}

func (u user) timePage(step string, rounds int, path string) {
	request, err := http.NewRequest(http.MethodGet, "http://"+u.Address(indexsvc.Edge)+path, nil)
	must(u.B, err)
	request.AddCookie(u.cookie)
	u.time(step, rounds, func() error {
		response, err := http.DefaultClient.Do(request)
		must(u.B, err)
		defer response.Body.Close()
		if _, err = io.Copy(io.Discard, response.Body); response.StatusCode != http.StatusOK {
			err = errors.New(response.Status)
		}
		return err
	})
}

// timePOP3 times the login, which hashes the password and reads the whole index, and a command that gives lines.
func (u user) timePOP3(step, command string) {
	conn, err := textproto.Dial("tcp", u.Address(indexsvc.POP3))
	must(u.B, err)
	defer conn.Close()
	say := func(line string) error {
		must(u.B, conn.PrintfLine("%s", line))
		if reply, err := conn.ReadLine(); !strings.HasPrefix(reply, "+OK") {
			return errors.Join(errors.New(reply), err)
		}
		return nil
	}
	_, err = conn.ReadLine()
	must(u.B, errors.Join(err, say("USER "+address)))
	u.time("pop3-login", 1, func() error { return say("PASS " + password) })
	u.time(step, 3, func() error {
		must(u.B, say(command))
		_, err := io.Copy(io.Discard, conn.DotReader())
		return err
	})
}

// submitter logs in as a mail client does, and stays connected.
func (u user) submitter() (send func(to string, raw []byte) error, quit func() error) {
	client, err := smtp.Dial(u.Address(indexsvc.SMTP))
	must(u.B, err)
	must(u.B, client.Auth(smtp.PlainAuth("", address, password, "127.0.0.1")))
	return func(to string, raw []byte) error {
		must(u.B, errors.Join(client.Mail(address), client.Rcpt(to)))
		body, err := client.Data()
		must(u.B, err)
		_, err = body.Write(raw)
		return errors.Join(err, body.Close())
	}, client.Quit
}

func waitFor(done func() bool) error {
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(200 * time.Microsecond) {
		if time.Now().After(deadline) {
			return errors.New("the mail never arrived")
		}
	}
	return nil
}

func BenchmarkMailbox(b *testing.B) {
	for _, mails := range []int{100, 1000, 10_000} {
		once(b, fmt.Sprint(mails, "-mails"), func(w stopwatch) {
			u := newUser(w, indexsvc.Options{Dir: w.TempDir()})
			must(w.B, u.receive(shortMail))
			data, err := u.Index().Get(w.Context(), 1, index.KindMail)
			must(w.B, err)
			for range mails - 1 { // The rows share one body.
				_, err := u.Index().Add(w.Context(), 1, index.KindMail, data.Mail[0])
				must(w.B, err)
			}
			u.timePage("inbox", 30, "/inbox")
			u.timePage("read", 30, "/mail/1")
			u.timePOP3("pop3-uidl", "UIDL")
			u.time("deliver", 30, func() error { return u.receive(shortMail) })
		})
	}
}

// BenchmarkLargeMail sends one attachment. The larger mail is just within the limit of 10 MiB.
func BenchmarkLargeMail(b *testing.B) {
	for _, megabytes := range []int{1, 10} {
		once(b, fmt.Sprint(megabytes, "MB"), func(w stopwatch) {
			raw := []byte("Subject: Photo\r\nContent-Type: image/jpeg\r\nContent-Transfer-Encoding: base64\r\n\r\n")
			for len(raw) < megabytes*1e6 {
				raw = append(base64.StdEncoding.AppendEncode(raw, noise[len(raw)%500_000:][:57]), "\r\n"...)
			}
			u := newUser(w, indexsvc.Options{Dir: w.TempDir()})
			u.time("deliver", 3, func() error { return u.receive(raw) })
			u.timePage("download", 3, "/mail/1/attachments/0")
			u.timePOP3("pop3-retr", "RETR 1")
			send, quit := u.submitter()
			u.time("submit", 1, func() error { return send(address, raw) })
			must(w.B, quit())
		})
	}
}

// BenchmarkQueueBacklog queues mail for a relay that never answers, sends local mail past it, and restarts with a relay that works.
func BenchmarkQueueBacklog(b *testing.B) {
	for _, backlog := range []int{500, 5000} {
		once(b, fmt.Sprint(backlog, "-mails"), func(w stopwatch) {
			silent, err := net.Listen("tcp", "127.0.0.1:0")
			must(w.B, err)
			defer silent.Close()
			options := indexsvc.Options{Dir: w.TempDir(), Relay: silent.Addr().String()}
			u := newUser(w, options)
			send, quit := u.submitter()
			sent := 0
			u.time("submit", backlog, func() error { return send("bob@example.com", shortMail) })
			u.time("local-mail", 30, func() error {
				sent++
				must(w.B, send(address, shortMail))
				return waitFor(func() bool {
					data, err := u.Index().Get(w.Context(), 1, index.KindMail)
					return err == nil && len(data.Mail) == sent
				})
			})
			must(w.B, errors.Join(quit(), u.Close()))

			relay, err := mailbox.Start(mailbox.Options{})
			must(w.B, err)
			defer relay.Close()
			options.Relay = relay.SMTPAddress
			u.time("drain", 1, func() error {
				newUser(w, options)
				return waitFor(func() bool { mails := relay.Mails(); return len(mails) > 0 && mails[0].ID >= backlog })
			})
		})
	}
}
