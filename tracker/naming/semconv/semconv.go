// Package semconv names OpenTelemetry spans by their attributes, for both old and current semantic conventions.
// It is not yet stable.
package semconv

import (
	"cmp"
	"encoding/binary"
	"net"
	"net/http"
	"strconv"
	"strings"

	"github.com/timetrack/timetrack/tracker/naming"
	"github.com/timetrack/timetrack/tracker/timing"
)

// A Field is one fact about a span, which several attribute names may carry.
type Field uint8

// The fields. Unused is for all attributes that take no part in a name.
const (
	Unused Field = iota
	method
	route
	path
	fullURL
	urlTemplate
	status
	host
	port
	peerService
	dbSystem
	dbStatement
	dbOperation
	rpcService
	rpcMethod
	messagingSystem
	fields
)

// FieldOf returns the field that an attribute carries.
func FieldOf(attribute string) Field {
	switch attribute {
	case "http.request.method", "http.method":
		return method
	case "http.route":
		return route
	case "url.path", "http.target":
		return path
	case "url.full", "http.url":
		return fullURL
	case "url.template":
		return urlTemplate
	case "http.response.status_code", "http.status_code":
		return status
	case "server.address", "net.peer.name":
		return host
	case "server.port", "net.peer.port":
		return port
	case "service.peer.name", "peer.service":
		return peerService
	case "db.system.name", "db.system":
		return dbSystem
	case "db.query.text", "db.statement":
		return dbStatement
	case "db.operation.name", "db.operation":
		return dbOperation
	case "rpc.service":
		return rpcService
	case "rpc.method":
		return rpcMethod
	case "messaging.system":
		return messagingSystem
	}
	return Unused
}

// Normalise takes the literals and ids out of a statement or URL. Other values stay as they are.
func (f Field) Normalise(value string) string {
	switch f {
	case dbStatement:
		return naming.SQL(value)
	case path, fullURL:
		urlHost, urlPath := naming.URL(value)
		return urlHost + urlPath
	}
	return value
}

// Facts holds a span's fields as text, numbers included.
type Facts [fields]string

// AppendSignature appends bytes that tell apart any two Facts whose spans get different names.
func (f *Facts) AppendSignature(b []byte, isEntry bool) []byte {
	// With a route, the parts that differ from request to request play no part.
	routeDecides := isEntry && f[route] != ""
	for field := range f {
		if value := f[field]; value != "" && (!routeDecides || field == int(route) || field == int(method)) {
			b = append(binary.AppendUvarint(append(b, byte(field)), uint64(len(value))), value...)
		}
	}
	return b
}

// Status returns the HTTP status, or zero.
func (f *Facts) Status() int {
	if f[status] == "" {
		return 0
	}
	code, _ := strconv.Atoi(f[status]) // Anything else is no status.
	return code
}

// Outcome judges a span as a Tracker would: over HTTP, only statuses from 500 up are errors.
func (f *Facts) Outcome(markedAsError bool) timing.Outcome {
	if code := f.Status(); code >= http.StatusInternalServerError || markedAsError && code < http.StatusBadRequest {
		return timing.Failed
	}
	return timing.OK
}

// IsStream reports whether a server span lasted as long as an upgraded connection.
func (f *Facts) IsStream() bool { return f.Status() == http.StatusSwitchingProtocols }

// HasRoute reports whether the server's router named the request.
func (f *Facts) HasRoute(spanName string) bool { return f.template(spanName) != "" }

// template returns the route that the server's router gave. Some libraries, otelhttp among them, put it only in the
// span's name.
func (f *Facts) template(spanName string) string {
	_, target, _ := strings.Cut(spanName, " ")
	if f[route] != "" || !strings.HasPrefix(target, "/") || strings.ContainsAny(target, "?%") {
		return f[route]
	}
	requested, _, _ := strings.Cut(cmp.Or(f[path], f[fullURL]), "?")
	if requested == target || f[path] == "" && strings.HasSuffix(requested, target) { // The name only repeats the path.
		return ""
	}
	isSubtree := strings.HasSuffix(target, "/") && strings.HasPrefix(requested, target)
	if isSubtree || strings.Contains(target, "/{") || strings.Contains(target, "/:") || strings.Contains(target, "/*") {
		return target
	}
	return ""
}

// Route names a server or consumer span. A name that rests on the request's path must get past guesses;
// with nil, it is the span's own name instead.
func (f *Facts) Route(spanName string, guesses *naming.Guesses) string {
	name := f.template(spanName)
	switch {
	case name != "":
	case f[rpcMethod] != "":
		return strings.TrimPrefix(f[rpcService]+"/"+f[rpcMethod], "/")
	case guesses == nil:
		return Function(spanName)
	case f[path] != "":
		name = guesses.Route(naming.Method(f[method]), f[path], f.Status())
	case f[fullURL] != "":
		_, urlPath := naming.URL(f[fullURL])
		name = guesses.Route(naming.Method(f[method]), urlPath, f.Status())
	default:
		return Function(spanName)
	}
	if f[method] == "" || name == timing.Unmatched || name == timing.Other || strings.Contains(name, " /") {
		return name
	}
	return naming.Method(f[method]) + " " + name
}

// Backend names a client or producer span.
func (f *Facts) Backend(spanName string) (backend, operation string) {
	switch {
	case f[dbSystem] != "" || f[dbStatement] != "":
		system := cmp.Or(renamedSystems[f[dbSystem]], f[dbSystem], "sql")
		return cmp.Or(f[peerService], system), f.databaseOperation(system, spanName)
	case f[rpcMethod] != "":
		service, name := f[rpcService], f[rpcMethod]
		if before, after, found := strings.Cut(strings.TrimPrefix(name, "/"), "/"); found {
			service, name = before, after
		}
		return cmp.Or(f[peerService], service, f.server(), "rpc"), name
	case f[method] != "":
		urlHost, urlPath := naming.URL(cmp.Or(f[fullURL], f[path]))
		return cmp.Or(f[peerService], urlHost, f.server(), "http"), naming.Method(f[method]) + " " + cmp.Or(f[urlTemplate], urlPath)
	}
	return cmp.Or(f[peerService], f[messagingSystem], f.server(), "(unknown)"), Function(spanName)
}

func (f *Facts) server() string {
	if f[host] != "" && f[port] != "" {
		return naming.Host(net.JoinHostPort(f[host], f[port]))
	}
	if f[host] != "" {
		return naming.Host(f[host])
	}
	return ""
}

// renamedSystems maps the database names of older conventions to the current ones.
var renamedSystems = map[string]string{
	"mssql": "microsoft.sql_server", "oracle": "oracle.db", "db2": "ibm.db2", "informix": "ibm.informix",
	"netezza": "ibm.netezza", "dynamodb": "aws.dynamodb", "redshift": "aws.redshift", "cosmosdb": "azure.cosmosdb",
	"spanner": "gcp.spanner", "hanadb": "sap.hana", "maxdb": "sap.maxdb", "h2": "h2database", "firebird": "firebirdsql",
	"adabas": "softwareag.adabas", "ingres": "actian.ingres", "intersystems_cache": "intersystems.cache",
}

// notSQL lists the databases whose commands may begin as SQL does.
var notSQL = map[string]bool{"redis": true, "valkey": true, "memcached": true, "elasticsearch": true, "opensearch": true, "mongodb": true}

func (f *Facts) databaseOperation(system, spanName string) string {
	if isSQL(f[dbStatement]) && !notSQL[system] {
		return naming.SQL(f[dbStatement])
	}
	// Other statements hold keys and documents after their command, and span names may repeat them.
	text := cmp.Or(f[dbOperation], f[dbStatement], spanName)
	if command := firstWord(text); command != "" {
		return command
	}
	return cmp.Or(firstWord(spanName), "query")
}

func firstWord(text string) string {
	text = strings.TrimLeft(text, " \t\r\n(")
	end := strings.IndexFunc(text, func(r rune) bool { return (r|0x20 < 'a' || r|0x20 > 'z') && r != '.' && r != '_' })
	if end >= 0 {
		return text[:end]
	}
	return text
}

var sqlVerbs = strings.Fields("select insert update delete with merge replace upsert call exec execute create alter drop truncate set")

func isSQL(text string) bool {
	if trimmed := strings.TrimLeft(text, " \t\r\n"); strings.HasPrefix(trimmed, "/*") || strings.HasPrefix(trimmed, "--") {
		return true
	}
	word := firstWord(text)
	for _, verb := range sqlVerbs {
		if len(word) == len(verb) && strings.EqualFold(word, verb) {
			return true
		}
	}
	return false
}

// Function names any other span. Some libraries put a whole URL or statement in a span's name.
func Function(spanName string) string {
	if spanName == "" {
		return "(unnamed)"
	}
	if strings.IndexByte(spanName, '/') < 0 && strings.IndexByte(spanName, ' ') < 0 {
		return spanName
	}
	if isSQL(spanName) && strings.ContainsAny(spanName, `'"=0123456789`) {
		return naming.SQL(spanName)
	}
	words := strings.Split(spanName, " ")
	for i, word := range words {
		if strings.HasPrefix(word, "/") || strings.Contains(word, "://") {
			urlHost, urlPath := naming.URL(word)
			words[i] = urlHost + urlPath
		}
	}
	return strings.Join(words, " ")
}
