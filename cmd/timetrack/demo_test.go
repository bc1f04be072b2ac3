package main

import (
	"net"
	"slices"
	"testing"
)

func TestTheDemoMovesAwayFromAPortThatIsTaken(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	var tried []string
	err = new(demo).onPort(taken.Addr().String(), func(address string) error {
		tried = append(tried, address)
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		return listener.Close()
	})
	if err != nil || !slices.Equal(tried, []string{taken.Addr().String(), "127.0.0.1:0"}) {
		t.Errorf("tried %v: %v", tried, err)
	}
}
