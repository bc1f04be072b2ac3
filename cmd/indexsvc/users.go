package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/timetrack/timetrack/indexsvc"
	"github.com/timetrack/timetrack/indexsvc/load"
	"github.com/timetrack/timetrack/internal/progress"
)

type addUserCommand struct {
	systemFlags
	Address string `arg:"" help:"The address, with or without the domain."`
}

func (c addUserCommand) Run(ctx context.Context, term *console) error {
	system, err := indexsvc.Connect(c.options(term))
	if err != nil {
		return err
	}
	password := bufio.NewScanner(term.In)
	if !password.Scan() || password.Text() == "" {
		return errors.New("give the password on standard input")
	}
	uin, err := system.AddUser(ctx, c.Address, password.Text())
	if err == nil {
		fmt.Fprintf(term.Out, "%s has UIN %d\n", c.Address, uin)
	}
	return err
}

type loadCommand struct {
	systemFlags
	For   time.Duration `default:"1m" help:"How long to run."`
	Rate  float64       `default:"100" help:"Operations a second."`
	Users int           `default:"100" help:"Number of users. Those that are missing are made."`
	Mails int           `default:"20" help:"Mails that each user starts with."`
	Seed  uint64        `help:"Seed for the order of operations and users."`
}

func (c loadCommand) Run(ctx context.Context, term *console) error {
	if c.For <= 0 || c.Rate <= 0 || c.Users <= 0 || c.Mails <= 0 {
		return errors.New("--for, --rate, --users and --mails must be above zero")
	}
	system, err := indexsvc.Connect(c.options(term))
	if err != nil {
		return err
	}
	task := progress.Start(term.Err, "Preparing users", int64(c.Users))
	generator, err := load.New(ctx, system, load.Options{Users: c.Users, Mails: c.Mails, Rate: c.Rate, Seed: c.Seed, OnUser: func() { task.Add(1) }})
	task.Done()
	if err != nil {
		return err
	}
	task = progress.Start(term.Err, fmt.Sprint("Running for ", c.For), 0)
	result := generator.Run(ctx, c.For)
	task.Done()
	fmt.Fprintln(term.Out, result)
	return result.FirstError
}
