// Package pages times the built-in pages, their JSON and CSV, and the commands that go with them, on a simulated year
// of a small service and of one that is at the collector's limits.
package pages
