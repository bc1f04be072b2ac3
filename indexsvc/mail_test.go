package indexsvc_test

import (
	"net"
	"net/smtp"
	"net/textproto"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/timetrack/timetrack/indexsvc"
	"github.com/timetrack/timetrack/indexsvc/barrel"
	"github.com/timetrack/timetrack/indexsvc/index"
	"github.com/timetrack/timetrack/indexsvc/load"
	"github.com/timetrack/timetrack/indexsvc/mailbox"
)

func TestMXRelaysNothing(t *testing.T) {
	system := start(t, indexsvc.Options{})
	signUp(t, system, "ann")
	for _, to := range []string{"nobody@mail.test", "ann@example.com"} {
		if err := deliver(system, "x@example.com", to, "", ""); err == nil || !strings.HasPrefix(err.Error(), "550") {
			t.Errorf("%s: %v", to, err)
		}
	}
}

func TestSubmissionNeedsALoginAndBounces(t *testing.T) {
	system := start(t, indexsvc.Options{})
	ann := signUp(t, system, "ann")
	send := func(auth smtp.Auth, from string) error {
		return smtp.SendMail(system.Address(indexsvc.SMTP), auth, from, []string{"nobody@mail.test", "ann@mail.test"}, []byte("Subject: hello\r\n\r\nmy words"))
	}
	login := smtp.PlainAuth("", "ann@mail.test", "secret ann", "127.0.0.1")
	for code, err := range map[string]error{
		"502": send(nil, "ann@mail.test"),
		"535": send(smtp.PlainAuth("", "ann", "wrong", "127.0.0.1"), "ann@mail.test"),
		"550": send(login, "bob@mail.test"),
	} {
		if err == nil || !strings.HasPrefix(err.Error(), code) {
			t.Errorf("got %v, want %s", err, code)
		}
	}
	must(t, send(login, "ann@mail.test"))
	eventually(t, "the mail and the bounce", func() bool { return ann.subjects("Inbox") == "Not delivered: hello,hello" })
	contains(t, ann.get("/mail/2", 200), "nobody@mail.test", "No such user", "my words")
}

func TestTheQueueOutlastsARestartAndARelayThatIsAway(t *testing.T) {
	// This relay hangs up on everyone.
	away, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer away.Close()
	options := indexsvc.Options{Dir: t.TempDir(), Relay: away.Addr().String()}
	system := start(t, options)
	signUp(t, system, "ann").post("/compose", 200, "to", "ann@mail.test, bob@example.com", "subject", "patience")
	for range 2 {
		conn, err := away.Accept()
		must(t, err)
		conn.Close()
	}
	must(t, system.Close())

	relay, err := mailbox.Start(mailbox.Options{})
	must(t, err)
	defer relay.Close()
	options.Relay = relay.SMTPAddress
	ann := logIn(t, start(t, options), "ann")
	eventually(t, "an empty queue", func() bool {
		entries, err := os.ReadDir(options.PartDir(indexsvc.BG))
		return err == nil && !slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() != "lock" })
	})
	if mails := relay.Mails(); len(mails) != 1 || mails[0].Subject != "patience" || ann.subjects("Inbox") != "patience" {
		t.Errorf("the relay has %+v, and the local recipient %q", mails, ann.subjects("Inbox"))
	}
	viewer := visitor{t, ann.client, relay.URL}
	contains(t, viewer.get("/", 200), `href="/mail/1"`, "patience")
	contains(t, viewer.get("/mail/1", 200)+viewer.get("/api/mails", 200), "<h1>patience</h1>", `"subject":"patience"`)
	viewer.get("/mail/2", 404)
}

func TestPOP3(t *testing.T) {
	system := start(t, indexsvc.Options{})
	ann := signUp(t, system, "ann")
	// converse sends commands, and wants replies that start as given. A "|" stands for a line break.
	converse := func(commandsAndReplies ...string) {
		t.Helper()
		conn, err := textproto.Dial("tcp", system.Address(indexsvc.POP3))
		must(t, err)
		defer conn.Close()
		_, err = conn.ReadLine()
		must(t, err)
		for i := 0; i < len(commandsAndReplies); i += 2 {
			must(t, conn.PrintfLine("%s", commandsAndReplies[i]))
			for want := range strings.SplitSeq(commandsAndReplies[i+1], "|") {
				if got, err := conn.ReadLine(); err != nil || got != want && (want != "-ERR" || !strings.HasPrefix(got, want)) {
					t.Fatalf("%s: got %q, %v; want %q", commandsAndReplies[i], got, err, want)
				}
			}
		}
	}
	converse("STAT", "-ERR", "USER ann", "+OK", "PASS wrong", "-ERR", "RETR 1", "-ERR", "USER ann", "+OK", "PASS secret ann", "+OK",
		"LIST", "+OK|.", "USER bob", "-ERR", "", "-ERR", "capa", "+OK|USER|TOP|UIDL|.")

	must(t, deliver(system, "x@a.test", "ann@mail.test", "one", ".\r\nlast"))
	must(t, deliver(system, "x@a.test", "ann@mail.test", "two", "b"))
	converse("USER ann", "+OK", "PASS secret ann", "+OK", "STAT", "+OK 2 76", "LIST", "+OK|1 41|2 35|.",
		"RETR 1", "+OK|From: x@a.test|Subject: one||..|last|.", "TOP 1 1", "+OK|From: x@a.test|Subject: one||..|.",
		"RETR 0", "-ERR", "RETR 3", "-ERR", "TOP 1", "-ERR", "DELE 2", "+OK") // No QUIT, so nothing is deleted.
	converse("USER ann", "+OK", "PASS secret ann", "+OK", "DELE 2", "+OK", "RSET", "+OK", "DELE 1", "+OK", "RETR 1", "-ERR", "STAT", "+OK 1 35", "QUIT", "+OK")
	contains(t, ann.get("/poll", 200), "two")
	data, err := system.Index().Get(t.Context(), 1, index.KindMail)
	must(t, err)
	if len(data.Mail) != 1 || data.Mail[0].Subject != "two" {
		t.Fatalf("the inbox holds %+v", data.Mail)
	}
	// A row's id comes again after a restore, and a client would then pass over the new mail.
	name := data.Mail[0].Body
	converse("USER ann", "+OK", "PASS secret ann", "+OK", "UIDL", "+OK|1 "+name+"|.", "UIDL 1", "+OK 1 "+name, "DELE 1", "+OK", "QUIT", "+OK")
	contains(t, ann.get("/poll", 200), `{"new":[]}`)
}

func TestASilentRelayDoesNotHoldUpLocalMail(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	ann := signUp(t, start(t, indexsvc.Options{Relay: silent.Addr().String()}), "ann")
	ann.post("/compose", 200, "to", "bob@example.com, eve@example.com, ann@mail.test", "subject", "first")
	ann.post("/compose", 200, "to", "ann@mail.test", "subject", "second")
	eventually(t, "the local mail", func() bool { return ann.subjects("Inbox") == "second,first" })
}

func TestAFullIndexLeavesNoBodyBehind(t *testing.T) {
	options := indexsvc.Options{Dir: t.TempDir()}
	system := start(t, options)
	uin, err := system.AddUser(t.Context(), "ann", "")
	must(t, err)
	_, err = system.Index().Add(t.Context(), uin, index.KindMail, index.Row{"subject": strings.Repeat("x", barrel.MaxSize-32)})
	must(t, err)
	if err := deliver(system, "x@a.test", "ann@mail.test", "one more", ""); err == nil || !strings.HasPrefix(err.Error(), "451") {
		t.Errorf("the sender was told %v", err)
	}
	if bodies, err := os.ReadDir(filepath.Join(options.PartDir(indexsvc.MS), "0", "1")); err != nil || len(bodies) > 0 {
		t.Errorf("each attempt leaves %v, %v", bodies, err)
	}
}

func TestOneFullIndexNeitherRepeatsNorDelaysTheOthersMail(t *testing.T) {
	system := start(t, indexsvc.Options{})
	ann, cy := signUp(t, system, "ann"), signUp(t, system, "cy")
	bob, err := system.AddUser(t.Context(), "bob", "secret bob")
	must(t, err)
	filler, err := system.Index().Add(t.Context(), bob, index.KindMail, index.Row{"subject": strings.Repeat("x", barrel.MaxSize-32)})
	must(t, err)
	to := []string{"ann@mail.test", "Bob@mail.test", "cy@mail.test"}
	must(t, smtp.SendMail(system.Address(indexsvc.MX), nil, "x@a.test", to, []byte("From: x@a.test\r\nSubject: to all three\r\n\r\n")))
	othersHaveItOnce := func() {
		t.Helper()
		if first, last := ann.subjects("Inbox"), cy.subjects("Inbox"); first != "to all three" || last != first {
			t.Errorf("the first recipient has %q, and the last %q", first, last)
		}
	}
	othersHaveItOnce()
	must(t, system.Index().Remove(t.Context(), bob, index.KindMail, filler))
	late := logIn(t, system, "bob")
	eventually(t, "the retry", func() bool { return late.subjects("Inbox") == "to all three" })
	othersHaveItOnce()
}

func TestPartsRunApartUnderLoad(t *testing.T) {
	options := indexsvc.Options{Dir: t.TempDir(), Addresses: map[indexsvc.Part]string{}}
	var system *indexsvc.System
	for _, part := range slices.Backward(indexsvc.Parts) {
		options.Run = []indexsvc.Part{part}
		system = start(t, options)
		options.Addresses[part] = system.Address(part)
	}
	generator, err := load.New(t.Context(), system.Client, load.Options{Users: 12, Mails: 2, Rate: 300})
	must(t, err)
	var total load.Result
	eventually(t, "each kind of operation", func() bool {
		result := generator.Run(t.Context(), 300*time.Millisecond)
		must(t, result.FirstError)
		if started := result.Checks + result.Reads + result.Writes + result.Skipped; started > 90 {
			t.Errorf("%d operations in 300 ms at 300 a second", started)
		}
		total.ChecksWithMail, total.Reads, total.Writes = total.ChecksWithMail+result.ChecksWithMail, total.Reads+result.Reads, total.Writes+result.Writes
		return total.ChecksWithMail > 0 && total.Reads > 0 && total.Writes > 0
	})
	if report, err := system.Index().Check(t.Context(), nil); err != nil || report.Faults != 0 || report.Values != 12 {
		t.Errorf("Check = %+v, %v", report, err)
	}

	options.Run, options.Addresses = []indexsvc.Part{indexsvc.Account}, nil
	options.FreePorts = true
	if _, err := indexsvc.Start(options); err == nil || !strings.Contains(err.Error(), "already in use") {
		t.Errorf("a second Account on the same folder: %v", err)
	}
}
