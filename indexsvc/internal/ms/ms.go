// Package ms is the message store. It keeps each message, as it was received, in a file.
package ms

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"

	"github.com/timetrack/timetrack/indexsvc/barrel"
	"github.com/timetrack/timetrack/indexsvc/internal/disk"
	"github.com/timetrack/timetrack/indexsvc/internal/rpc"
	"github.com/timetrack/timetrack/tracker"
)

var validName = regexp.MustCompile(`^[A-Z2-7]{26,64}$`)

type request struct {
	UIN     uint32 `json:"uin"`
	Name    string `json:"name,omitempty"`
	Message []byte `json:"-"`
}

func (r *request) Payload() *[]byte { return &r.Message }

type reply struct{ message []byte }

func (r *reply) Payload() *[]byte { return &r.message }

type server struct {
	dir  string
	sync bool
}

// New serves the messages in dir.
func New(dir string, sync bool) *http.ServeMux {
	s := &server{dir, sync}
	mux := http.NewServeMux()
	rpc.Handle(mux, "Put", s.writeMessage)
	rpc.Handle(mux, "Get", s.readMessage)
	rpc.Handle(mux, "Delete", s.deleteMessage)
	return mux
}

func (s *server) userDir(uin uint32) string {
	return filepath.Join(s.dir, fmt.Sprint(uin/barrel.GroupSize), fmt.Sprint(uin))
}

func (s *server) writeMessage(ctx context.Context, r request) (name string, err error) {
	defer tracker.TimeTrack(&ctx).EndErr(&err)
	if err := disk.MakeDir(s.userDir(r.UIN), s.sync); err != nil {
		return "", err
	}
	name = rand.Text()
	return name, disk.WriteFile(filepath.Join(s.userDir(r.UIN), name), r.Message, s.sync)
}

func (s *server) readMessage(ctx context.Context, r request) (found reply, err error) {
	defer tracker.TimeTrack(&ctx).EndErr(&err)
	if !validName.MatchString(r.Name) {
		return found, rpc.ErrNotFound
	}
	found.message, err = os.ReadFile(filepath.Join(s.userDir(r.UIN), r.Name))
	if errors.Is(err, os.ErrNotExist) {
		err = rpc.ErrNotFound
	}
	return found, err
}

func (s *server) deleteMessage(ctx context.Context, r request) (_ rpc.None, err error) {
	defer tracker.TimeTrack(&ctx).EndErr(&err)
	if !validName.MatchString(r.Name) {
		return rpc.None{}, rpc.ErrNotFound
	}
	return rpc.None{}, os.RemoveAll(filepath.Join(s.userDir(r.UIN), r.Name))
}

// A Client calls the message store.
type Client rpc.Peer

// Put stores a message and returns its name.
func (c Client) Put(ctx context.Context, uin uint32, message []byte) (string, error) {
	return rpc.Call[string](ctx, rpc.Peer(c), "Put", &request{UIN: uin, Message: message})
}

// Get returns a message, or [rpc.ErrNotFound].
func (c Client) Get(ctx context.Context, uin uint32, name string) ([]byte, error) {
	found, err := rpc.Call[reply](ctx, rpc.Peer(c), "Get", &request{UIN: uin, Name: name})
	return found.message, err
}

// Delete removes a message, if it exists.
func (c Client) Delete(ctx context.Context, uin uint32, name string) error {
	_, err := rpc.Call[rpc.None](ctx, rpc.Peer(c), "Delete", &request{UIN: uin, Name: name})
	return err
}
