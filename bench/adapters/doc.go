// Package adapters measures what sqltrack, grpctrack and tracker.Transport add to a call, beside otelsql, otelgrpc
// and otelhttp; scrapes of promtrack and vmtrack, beside their libraries' own histograms; and naming, trackertest and trackvet.
package adapters
