package collector

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/timetrack/timetrack/tracker/timing"
)

const (
	interval = 10 * time.Second
	// seriesPerRoute are the route, its tree, seven functions and a backend operation.
	seriesPerRoute = 10
)

// simulateWindow gives each route 3 to 53 requests, which is 20 to 320 a minute, with lognormal times.
func simulateWindow(random *rand.Rand, firstRoute, routes int) (w *timing.Window, requests uint64) {
	w = &timing.Window{Source: timing.Source{Service: "mail", Version: "v1"}}
	for r := firstRoute; r < firstRoute+routes; r++ {
		name := fmt.Sprintf("GET /api/resource%d/{id}", r)
		route, root := w.At(timing.Key{Kind: timing.Route, Name: name}), w.At(timing.Key{Kind: timing.Tree, Name: name}).Tree
		for range 3 + random.IntN(51) {
			var total time.Duration
			for f := range seriesPerRoute - 2 {
				backend, callee := "", fmt.Sprintf("handlers.(*Resource%d).step%d", r, f)
				if f == 0 {
					backend, callee = "postgres", fmt.Sprintf("SELECT * FROM resource%d WHERE id = ?", r)
				}
				call := root.Child(backend, callee)
				took := time.Duration(float64(1+(r+f)%7) * float64(time.Millisecond) * math.Exp(random.NormFloat64()))
				w.At(call.Key()).Observe(took)
				call.Merge(&timing.Call{Calls: 1, Total: timing.Nanos(took), Self: timing.Nanos(took), Share: timing.Nanos(took), Max: timing.Nanos(took)})
				total += took
			}
			route.Observe(total)
			root.Merge(&timing.Call{Calls: 1, Total: timing.Nanos(total), Max: timing.Nanos(total)})
		}
		requests += route.Count
		// A Tracker sends each route's slowest request as an example.
		w.Examples = append(w.Examples, simulateExample(name, root))
	}
	return w, requests
}

// An instance pushes one Window again and again, over a connection of its own.
type instance struct {
	push     timing.Push
	host     string
	body     []byte // Of the Window, with anyHost as its host. Many instances share it.
	requests uint64 // In that Window.
	client   *http.Client
}

const anyHost = "mail-?????"

// simulateFleet makes instances with the same series and different host names.
func simulateFleet(size, firstRoute, routes int) []*instance {
	random := rand.New(rand.NewPCG(1, 2))
	fleet := make([]*instance, size)
	const variants = 50
	for variant := range min(size, variants) {
		w, requests := simulateWindow(random, firstRoute, routes)
		w.Host = anyHost
		w.SumInstance()
		body := w.Encode().Body
		for i := variant; i < size; i += variants {
			fleet[i] = &instance{host: fmt.Sprintf("mail-%05d", i), body: body, requests: requests, client: &http.Client{Transport: &http.Transport{}}}
			binary.BigEndian.PutUint64(fleet[i].push.Sender[:], uint64(i+1))
		}
	}
	return fleet
}

// send pushes the interval that ends now, and returns the status of the answer.
func (in *instance) send(collector string) (int, error) {
	in.push.SentAt = time.Now()
	body := in.push.Append(make([]byte, 0, len(in.body)+128), timing.EncodedWindow{
		Start: in.push.SentAt.Add(-interval), End: in.push.SentAt, Body: bytes.ReplaceAll(in.body, []byte(anyHost), []byte(in.host)),
	})
	request, err := http.NewRequest(http.MethodPost, collector+timing.PushPath, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header.Set(timing.ServiceHeader, "mail")
	response, err := in.client.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return response.StatusCode, err
}

func simulateExample(route string, tree *timing.Call) timing.Example {
	example := timing.Example{Route: route, Reason: timing.Slowest, Start: time.Now(), Duration: tree.Max.Duration()}
	example.Spans = []timing.ExampleSpan{{Name: route, Parent: -1, Duration: example.Duration}}
	each := example.Duration / time.Duration(len(tree.Children))
	for i, call := range tree.Children {
		example.Spans = append(example.Spans, timing.ExampleSpan{Name: call.Name, Backend: call.Backend, Offset: time.Duration(i) * each, Duration: each})
	}
	return example
}
