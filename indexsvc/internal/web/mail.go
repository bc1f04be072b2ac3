package web

import (
	"context"
	"errors"
	"mime"
	"net/http"
	"net/mail"
	"net/url"
	"strconv"
	"strings"

	"github.com/timetrack/timetrack/indexsvc/index"
	"github.com/timetrack/timetrack/indexsvc/internal/bg"
	"github.com/timetrack/timetrack/indexsvc/internal/message"
	"github.com/timetrack/timetrack/indexsvc/internal/rpc"
	"github.com/timetrack/timetrack/tracker"
)

type mailView struct {
	ID int64 `json:"id"`
	message.Message
}

func (mailView) template() string { return "mail.html" }

func (s *Server) readMail(ctx context.Context, r *request) (any, error) {
	defer tracker.TimeTrack(&ctx).End()
	row, m, err := s.loadMail(ctx, r.user.UIN, r.id())
	if err == nil && !row.Read {
		err = s.Store.Index.Set(ctx, r.user.UIN, index.KindMail, row.ID, index.Row{"read": true})
	}
	return mailView{row.ID, m}, err
}

func (s *Server) loadMail(ctx context.Context, uin uint32, id int64) (index.Mail, message.Message, error) {
	row, err := s.Store.Index.Mail(ctx, uin, id)
	if err != nil {
		return row, message.Message{}, err
	}
	raw, err := s.Store.Messages.Get(ctx, uin, row.Body)
	if err != nil {
		return row, message.Message{}, err
	}
	return row, message.Parse(ctx, raw), nil
}

func (s *Server) mailHTML(ctx context.Context, r *request) (any, error) {
	_, m, err := s.loadMail(ctx, r.user.UIN, r.id())
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { m.ServeHTML(w) }), err
}

// attachment always downloads, whatever type the sender claimed.
func (s *Server) attachment(ctx context.Context, r *request) (any, error) {
	_, m, err := s.loadMail(ctx, r.user.UIN, r.id())
	if err != nil {
		return nil, err
	}
	number, err := strconv.Atoi(r.PathValue("number"))
	if err != nil || number < 0 || number >= len(m.Attachments) {
		return nil, rpc.ErrNotFound
	}
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": m.Attachments[number].Name}))
		w.Write(m.Attachments[number].Data)
	}), nil
}

func (s *Server) deleteMail(ctx context.Context, r *request) (any, error) {
	row, err := s.Store.Index.Mail(ctx, r.user.UIN, r.id())
	if err != nil {
		return nil, err
	}
	return redirect("/inbox?folder=" + url.QueryEscape(row.Folder)), s.Store.Delete(ctx, r.user.UIN, row)
}

type composeView struct {
	To      string `json:"to"`
	Subject string `json:"subject"`
	Text    string `json:"text"`
	Error   string `json:"error,omitempty"`
}

func (composeView) template() string { return "compose.html" }

func (s *Server) composeForm(ctx context.Context, r *request) (any, error) {
	v := composeView{To: r.FormValue("to"), Subject: r.FormValue("subject")}
	settings, err := s.accountSettings(ctx, r.user.UIN)
	if settings.Signature != "" {
		v.Text = "\n\n-- \n" + settings.Signature
	}
	return v, err
}

// sendMail gives the form back when it fails, so that nobody loses what they wrote.
func (s *Server) sendMail(ctx context.Context, r *request) (any, error) {
	defer tracker.TimeTrack(&ctx).End()
	v := composeView{To: r.PostFormValue("to"), Subject: r.PostFormValue("subject"), Text: r.PostFormValue("text")}
	raw, err := s.enqueue(ctx, r, v)
	if err != nil {
		explained := s.explain(r.Request, err)
		v.Error = explained.view.(errorView).Error
		return failure{explained.status, v}, nil
	}
	if _, err := s.Store.Save(ctx, r.user.UIN, index.Sent, raw, message.Parse(ctx, raw)); err != nil {
		s.Logger.Error("cannot keep a copy of a sent mail", "error", err)
		return failure{http.StatusInternalServerError, errorView{"your mail was sent, but no copy could be kept"}}, nil
	}
	return redirect("/inbox?folder=" + index.Sent), nil
}

func (s *Server) enqueue(ctx context.Context, r *request, v composeView) ([]byte, error) {
	to, err := mail.ParseAddressList(v.To)
	if err != nil {
		to, err = mail.ParseAddressList(strings.Trim(strings.ReplaceAll(v.To, ";", ","), ", "))
	}
	if err != nil {
		return nil, rpc.Refuse("%q is not a list of addresses", v.To)
	}
	settings, err := s.accountSettings(ctx, r.user.UIN)
	raw, composeErr := message.Compose(&mail.Address{Name: settings.Name, Address: r.user.Address}, to, v.Subject, v.Text)
	if err = errors.Join(err, composeErr); err != nil {
		return nil, err
	}
	envelope := bg.Envelope{From: r.user.Address, Message: raw}
	for _, recipient := range to {
		envelope.To = append(envelope.To, recipient.Address)
	}
	return raw, s.Queue.Enqueue(ctx, envelope)
}
