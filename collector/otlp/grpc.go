package otlp

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// GRPCPath is the path of OTLP's gRPC method for traces.
const GRPCPath = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"

const (
	grpcContentType = "application/grpc"
	// prefixBytes come before a gRPC message: whether it is compressed, and its length.
	prefixBytes = 5
)

// ServeGRPC takes OTLP over gRPC, with or without gzip. It needs a server that speaks HTTP/2.
//
// A unary call is one prefixed message each way, so it goes the way of any other batch. A grpc.Server would inflate
// the message before there is room for it.
func (r *Receiver) ServeGRPC(w http.ResponseWriter, request *http.Request) {
	if request.ProtoMajor < 2 || !strings.HasPrefix(request.Header.Get("Content-Type"), grpcContentType) {
		http.Error(w, "this path takes gRPC over HTTP/2; OTLP over HTTP goes to "+HTTPPath, http.StatusUnsupportedMediaType)
		return
	}
	result, err := r.exportByGRPC(request)
	header := w.Header()
	header.Set("Content-Type", grpcContentType)
	header.Set("Grpc-Accept-Encoding", "gzip")
	header["Content-Length"] = nil // A client that trusted it would not wait for the trailers.
	if err != nil {
		_, code := classify(err)
		header.Set("Grpc-Status", strconv.Itoa(int(code)))
		header.Set("Grpc-Message", url.PathEscape(errorText(err)))
		return
	}
	reply := result.protobuf()
	w.Write(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(reply))), reply...))
	header.Set(http.TrailerPrefix+"Grpc-Status", "0")
}

var errPrefix = errors.New("a call must hold exactly one whole message")

func (r *Receiver) exportByGRPC(request *http.Request) (partialSuccess, error) {
	body, err := readAll(request.Body, prefixBytes+maxBodyBytes)
	defer recycle(body)
	if err != nil {
		return partialSuccess{}, err
	}
	prefix := body.Next(prefixBytes)
	if len(prefix) < prefixBytes || prefix[0] > 1 || binary.BigEndian.Uint32(prefix[1:]) != uint32(body.Len()) {
		return partialSuccess{}, fmt.Errorf("%w: %w", errMalformed, errPrefix)
	}
	isCompressed := prefix[0] == 1
	if isCompressed && request.Header.Get("Grpc-Encoding") != "gzip" {
		return partialSuccess{}, errEncoding
	}
	return r.exportInTurn(request.Context(), body, isCompressed, decodeProtobuf)
}
