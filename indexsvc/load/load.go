// Package load drives the mail system through its front doors with made-up users and mail,
// in the mix of the original system's day. Every run is bounded in rate, time and concurrency.
package load

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/timetrack/timetrack/indexsvc"
	"github.com/timetrack/timetrack/indexsvc/internal/smtpio"
)

const workers = 16

// Options sizes the load. Every field may be left unset.
type Options struct {
	Users int     // Zero means 100.
	Mails int     // How many mails each user starts with. Zero means 20.
	Rate  float64 // Operations a second. Zero means 100.
	Seed  uint64
	// OnUser is called, from several goroutines, as each user becomes ready.
	OnUser func()
}

// A Result counts what a run did.
type Result struct {
	Checks, ChecksWithMail, Reads, Writes int
	// Skipped counts operations that were due while every worker was busy.
	Skipped    int
	Failed     int
	FirstError error
}

func (r Result) String() string {
	return fmt.Sprintf("%d new-mail checks (%d found mail), %d reads, %d writes; %d failed, %d skipped",
		r.Checks, r.ChecksWithMail, r.Reads, r.Writes, r.Failed, r.Skipped)
}

// A Generator has a session for each of its users, who are named user1, user2 and so on.
type Generator struct {
	options Options
	system  *indexsvc.Client
	browser *http.Client
	users   []userState
	mix     *Mix

	mu     sync.Mutex
	result Result
}

type userState struct {
	session *http.Cookie
	mails   []mail
	hasMail bool // The next read is then of the inbox, which clears the mark.
}

type mail struct{ ID int64 }

// New creates those of the users that do not exist yet, without passwords, and gives them their first mails.
func New(ctx context.Context, system *indexsvc.Client, options Options) (*Generator, error) {
	options.Users, options.Mails, options.Rate = cmp.Or(options.Users, 100), cmp.Or(options.Mails, 20), cmp.Or(options.Rate, 100)
	if options.Users < 0 || options.Mails < 0 || !(options.Rate > 0) {
		return nil, errors.New("users, mails and rate must be above zero")
	}
	g := &Generator{options: options, system: system, users: make([]userState, options.Users), mix: NewMix(options.Users, options.Seed)}
	g.browser = &http.Client{
		Transport: &http.Transport{MaxIdleConnsPerHost: workers}, Timeout: 30 * time.Second,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	defer g.browser.CloseIdleConnections()
	group, preparing := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for user := 0; user < options.Users && preparing.Err() == nil; user++ {
		group.Go(func() error {
			err := g.prepare(preparing, user)
			if err == nil && options.OnUser != nil {
				options.OnUser()
			}
			return err
		})
	}
	if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
		return nil, err
	}
	return g, nil
}

func (g *Generator) address(user int) string {
	return fmt.Sprintf("user%d@%s", user+1, g.system.Domain())
}

// prepare makes up for whatever the user lacks. It ends in the inbox, so the mix starts with no new mail.
func (g *Generator) prepare(ctx context.Context, user int) (err error) {
	u, address := &g.users[user], g.address(user)
	if u.session, err = g.system.Session(ctx, address); errors.Is(err, indexsvc.ErrNoUser) {
		if _, err = g.system.AddUser(ctx, address, ""); err == nil {
			u.session, err = g.system.Session(ctx, address)
		}
	}
	if err != nil {
		return err
	}
	complete, err := g.listInbox(ctx, user)
	if err != nil || !complete || len(u.mails) >= g.options.Mails {
		return err
	}
	if err := g.SendMails(ctx, address, g.options.Mails-len(u.mails)); err != nil {
		return err
	}
	if _, err = g.listInbox(ctx, user); err == nil && len(u.mails) == 0 {
		err = fmt.Errorf("no mail reaches the inbox of %s", address)
	}
	return err
}

// listInbox notes the mails on the inbox's first page, and reports whether that is all of them.
func (g *Generator) listInbox(ctx context.Context, user int) (complete bool, err error) {
	body, err := g.request(ctx, user, "/inbox?format=json", nil)
	if err != nil {
		return false, err
	}
	var page struct {
		Mail  []mail
		Older int64
	}
	err = json.Unmarshal([]byte(body), &page)
	g.users[user].mails = page.Mail
	return page.Older == 0, err
}

// SendMails delivers made-up mails to an address through MX.
func (g *Generator) SendMails(ctx context.Context, to string, count int) (err error) {
	mx := smtpio.Server{Name: string(indexsvc.MX), Address: g.system.Address(indexsvc.MX)}
	for i := 0; i < count && err == nil; i++ {
		from, raw := madeUpMail(to)
		err = mx.Send(ctx, "load.test", from, to, raw)
	}
	return err
}

// Run starts operations at the set rate, whether or not earlier ones have finished, until the
// duration is over or ctx ends. It then waits for those under way.
func (g *Generator) Run(ctx context.Context, duration time.Duration) Result {
	defer g.browser.CloseIdleConnections()
	g.result = Result{}
	var running sync.WaitGroup
	slots := make(chan struct{}, workers)
	start := time.Now()
	for n := 0; time.Since(start) < duration; n++ {
		due := time.Duration(min(float64(n)/g.options.Rate, duration.Seconds()) * float64(time.Second))
		select {
		case <-ctx.Done():
		case <-time.After(due - time.Since(start)):
		}
		if ctx.Err() != nil || due >= duration {
			break
		}
		select {
		case slots <- struct{}{}:
			operation, user := g.mix.Next()
			hasMail := g.users[user].hasMail
			g.users[user].hasMail = operation == Write || operation == Check && hasMail
			running.Go(func() {
				g.perform(context.WithoutCancel(ctx), operation, user, hasMail)
				<-slots
			})
		default:
			g.result.Skipped++
		}
	}
	running.Wait()
	return g.result
}

func (g *Generator) perform(ctx context.Context, operation Operation, user int, hasMail bool) {
	var body string
	var err error
	switch {
	case operation == Check:
		body, err = g.request(ctx, user, "/poll", nil)
	case operation == Read && (hasMail || rand.IntN(2) == 0):
		_, err = g.request(ctx, user, "/inbox", nil)
	case operation == Read:
		mails := g.users[user].mails
		_, err = g.request(ctx, user, fmt.Sprint("/mail/", mails[rand.IntN(len(mails))].ID), nil)
	case rand.IntN(5) == 0:
		form := url.Values{"to": {g.address(user)}, "subject": {madeUpSubject()}, "text": {madeUpText(80)}}
		_, err = g.request(ctx, rand.IntN(g.options.Users), "/compose", form)
	default:
		err = g.SendMails(ctx, g.address(user), 1)
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	*[...]*int{Check: &g.result.Checks, Read: &g.result.Reads, Write: &g.result.Writes}[operation]++
	if strings.Contains(body, `"id"`) {
		g.result.ChecksWithMail++
	}
	if err != nil {
		g.result.Failed++
		g.result.FirstError = cmp.Or(g.result.FirstError, err)
	}
}

// request gets a page from the edge, or posts a form to it.
func (g *Generator) request(ctx context.Context, user int, path string, form url.Values) (string, error) {
	method, want := http.MethodGet, http.StatusOK
	if form != nil {
		method, want = http.MethodPost, http.StatusSeeOther
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://"+g.system.Address(indexsvc.Edge)+path, strings.NewReader(form.Encode()))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.AddCookie(g.users[user].session)
	response, err := g.browser.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != want {
		err = fmt.Errorf("%s %s: %s", method, path, response.Status)
	}
	return string(body), err
}
