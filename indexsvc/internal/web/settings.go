package web

import (
	"context"
	"slices"
	"strings"

	"github.com/timetrack/timetrack/indexsvc/index"
	"github.com/timetrack/timetrack/indexsvc/internal/rpc"
)

const maxSettingLength = 1000

// editable lists the kinds that users may change, and their fields.
var editable = map[string][]string{
	index.KindSettings:  {"name", "signature"},
	index.KindFolders:   {"name"},
	index.KindFilters:   {"header", "contains", "folder"},
	index.KindBlacklist: {"address"},
	index.KindWhitelist: {"address"},
}

type settingsView struct {
	Account     index.Settings `json:"account"`
	FolderNames []string       `json:"folder_names"`
	Folders     []index.Folder `json:"folders"`
	Filters     []index.Filter `json:"filters"`
	Blacklist   []index.Sender `json:"blacklist"`
	Whitelist   []index.Sender `json:"whitelist"`
}

func (settingsView) template() string { return "settings.html" }

func (s *Server) settings(ctx context.Context, r *request) (any, error) {
	data, err := s.Store.Index.Get(ctx, r.user.UIN, index.KindSettings, index.KindFolders, index.KindFilters, index.KindBlacklist, index.KindWhitelist)
	return settingsView{settingsIn(data), folderNames(data.Folders), data.Folders, data.Filters, data.Blacklist, data.Whitelist}, err
}

func (s *Server) accountSettings(ctx context.Context, uin uint32) (index.Settings, error) {
	data, err := s.Store.Index.Get(ctx, uin, index.KindSettings)
	return settingsIn(data), err
}

func settingsIn(data index.UserData) index.Settings {
	if len(data.Settings) == 0 {
		return index.Settings{}
	}
	return data.Settings[0]
}

func (s *Server) saveSetting(ctx context.Context, r *request) (any, error) {
	kind := r.PathValue("kind")
	if editable[kind] == nil {
		return nil, rpc.ErrNotFound
	}
	row := index.Row{}
	for _, field := range editable[kind] {
		value := strings.TrimSpace(r.PostFormValue(field))
		switch {
		case len(value) > maxSettingLength:
			return nil, rpc.Refuse("%s is longer than %d bytes", field, maxSettingLength)
		case value == "" && kind != index.KindSettings:
			return nil, rpc.Refuse("%s is missing", field)
		case field == "header" && !slices.Contains([]string{"from", "to", "subject"}, value):
			return nil, rpc.Refuse("header must be from, to or subject")
		}
		row[field] = value
	}
	if kind == index.KindSettings {
		current, err := s.accountSettings(ctx, r.user.UIN)
		if err != nil {
			return nil, err
		}
		if current.ID != 0 {
			return redirect("/settings"), s.Store.Index.Set(ctx, r.user.UIN, kind, current.ID, row)
		}
	}
	_, err := s.Store.Index.Add(ctx, r.user.UIN, kind, row)
	return redirect("/settings"), err
}

func (s *Server) deleteSetting(ctx context.Context, r *request) (any, error) {
	if editable[r.PathValue("kind")] == nil {
		return nil, rpc.ErrNotFound
	}
	return redirect("/settings"), s.Store.Index.Remove(ctx, r.user.UIN, r.PathValue("kind"), r.id())
}
