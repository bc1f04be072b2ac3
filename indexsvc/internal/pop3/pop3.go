// Package pop3 lets mail clients fetch a user's inbox (RFC 1939, with CAPA, TOP and UIDL).
package pop3

import (
	"bufio"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/textproto"
	"strings"
	"sync"
	"time"

	"github.com/timetrack/timetrack/indexsvc/index"
	"github.com/timetrack/timetrack/indexsvc/internal/account"
	"github.com/timetrack/timetrack/indexsvc/internal/mailstore"
	"github.com/timetrack/timetrack/indexsvc/internal/rpc"
	"github.com/timetrack/timetrack/tracker"
)

const (
	idleTimeout   = 10 * time.Minute
	maxLineLength = 1024
)

// A Server is what POP3 needs of the rest of the system.
type Server struct {
	Accounts account.Client
	Store    mailstore.Store
	Tracker  *tracker.Tracker
	Logger   *slog.Logger
}

// Serve talks to clients until ctx ends and the listener is closed.
func (s *Server) Serve(ctx context.Context, listener net.Listener) {
	var conversations sync.WaitGroup
	defer conversations.Wait()
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			s.Logger.Warn("cannot accept a connection", "error", err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		conversations.Go(func() { s.converse(ctx, conn) })
	}
}

// A conversation sees the inbox as it was at login, and deletes nothing before QUIT.
type conversation struct {
	*Server
	name    string
	user    account.User
	mails   []index.Mail
	deleted map[int64]bool
}

// A reply is the text after "+OK", and the lines that follow it, if they are not nil.
type reply struct {
	status string
	lines  []byte
}

func (s *Server) converse(ctx context.Context, conn net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	c := &conversation{Server: s, deleted: map[int64]bool{}}
	in, out := bufio.NewScanner(conn), textproto.NewWriter(bufio.NewWriter(conn))
	in.Buffer(nil, maxLineLength)
	err := out.PrintfLine("+OK ready")
	for err == nil && conn.SetDeadline(time.Now().Add(idleTimeout)) == nil && in.Scan() {
		verb, argument, _ := strings.Cut(in.Text(), " ")
		verb = strings.ToUpper(verb)
		answer, failure := c.run(ctx, verb, argument)
		if err = s.send(out, answer, failure); verb == "QUIT" {
			return
		}
	}
}

func (c *conversation) run(ctx context.Context, verb, argument string) (answer reply, err error) {
	command, known := commands[verb]
	if !known {
		return answer, rpc.Refuse("unknown command")
	}
	if loggedIn := c.user.Address != ""; command.state == afterLogin && !loggedIn || command.state == beforeLogin && loggedIn {
		return answer, rpc.Refuse("%s is not possible now", verb)
	}
	ctx, span := c.Tracker.Entry(ctx, verb) // Only a known verb gets here, so a client cannot make up routes.
	defer rpc.End(span, &err)
	return command.run(c, ctx, argument)
}

func (s *Server) send(out *textproto.Writer, answer reply, failure error) error {
	if errors.Is(failure, rpc.ErrRefused) || errors.Is(failure, rpc.ErrNotFound) {
		return out.PrintfLine("-ERR %v", failure)
	}
	if failure != nil {
		s.Logger.Error("cannot serve a mail client", "error", failure)
		return out.PrintfLine("-ERR please try again later")
	}
	if err := out.PrintfLine("%s", strings.TrimSpace("+OK "+answer.status)); err != nil || answer.lines == nil {
		return err
	}
	if len(answer.lines) == 0 {
		return out.PrintfLine(".") // A DotWriter would put an empty line first.
	}
	body := out.DotWriter()
	_, err := body.Write(answer.lines)
	return errors.Join(err, body.Close())
}
