package web

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/timetrack/timetrack/indexsvc/index"
	"github.com/timetrack/timetrack/indexsvc/internal/message"
	"github.com/timetrack/timetrack/indexsvc/internal/rpc"
	"github.com/timetrack/timetrack/tracker"
)

const mailsPerPage = 50

type inboxView struct {
	Folder  string     `json:"folder"`
	Folders []string   `json:"folders"`
	Mail    []mailLine `json:"mail"`
	Older   int64      `json:"older,omitempty"` // The "before" of the next page.
}

func (inboxView) template() string { return "inbox.html" }

type mailLine struct {
	ID       int64     `json:"id"`
	From     string    `json:"from"`
	Subject  string    `json:"subject"`
	Received time.Time `json:"received"`
	Read     bool      `json:"read"`
	Preview  string    `json:"preview,omitempty"`
}

func (s *Server) inbox(ctx context.Context, r *request) (any, error) {
	defer tracker.TimeTrack(&ctx).End()
	folder := cmp.Or(r.FormValue("folder"), index.Inbox)
	before, _ := strconv.ParseInt(r.FormValue("before"), 10, 64) // Without a number, show the newest.
	page, err := s.Store.Index.ListMail(ctx, r.user.UIN, folder, before, mailsPerPage)
	if err != nil {
		return nil, err
	}
	data, err := s.Store.Index.Get(ctx, r.user.UIN, index.KindFolders)
	if err != nil {
		return nil, err
	}
	v := inboxView{Folder: folder, Folders: folderNames(data.Folders, page.Values...), Mail: make([]mailLine, len(page.Rows))}
	for i, mail := range page.Rows {
		v.Mail[i] = mailLine{ID: mail.ID, From: mail.From, Subject: mail.Subject, Received: time.Unix(mail.Received, 0), Read: mail.Read}
		if page.More {
			v.Older = mail.ID
		}
	}
	if s.Previews {
		if err := s.loadPreviews(ctx, r.user.UIN, v.Mail); err != nil {
			return nil, err
		}
	}
	if page.LastID > 0 {
		// The inbox is still worth showing while NewMailSvr is away.
		if err := s.Store.NewMail.Seen(ctx, r.user.UIN, page.LastID); err != nil && ctx.Err() == nil {
			s.Logger.Warn("cannot clear the new-mail mark", "error", err)
		}
	}
	return v, nil
}

// folderNames includes a deleted folder for as long as it holds mail.
func folderNames(folders []index.Folder, withMail ...string) []string {
	names := []string{index.Inbox, index.Sent, index.Junk}
	seen := map[string]bool{index.Inbox: true, index.Sent: true, index.Junk: true}
	add := func(name string) {
		if !seen[name] {
			names, seen[name] = append(names, name), true
		}
	}
	for _, folder := range folders {
		add(folder.Name)
	}
	for _, name := range withMail {
		add(name)
	}
	return names
}

// loadPreviews is the mistake that the demo ships and TimeTrack finds: for each mail on the page,
// it reads the whole index again and then fetches the body.
func (s *Server) loadPreviews(ctx context.Context, uin uint32, lines []mailLine) (err error) {
	defer tracker.TimeTrack(&ctx).EndErr(&err)
	for i, line := range lines {
		data, err := s.Store.Index.Get(ctx, uin, index.KindMail)
		if err != nil {
			return err
		}
		row := slices.IndexFunc(data.Mail, func(mail index.Mail) bool { return mail.ID == line.ID })
		if row < 0 {
			continue // It was deleted meanwhile.
		}
		raw, err := s.Store.Messages.Get(ctx, uin, data.Mail[row].Body)
		if err != nil && !errors.Is(err, rpc.ErrNotFound) {
			return err
		}
		text := message.Parse(ctx, raw).Text
		lines[i].Preview = strings.ToValidUTF8(text[:min(len(text), 100)], "")
	}
	return nil
}
