package promapi

import (
	"context"
	"time"

	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
)

const maxNotices = 10

func (a *API) instantQuery(ctx context.Context, p *params) (reply, error) {
	at := p.time("time", a.query.Now())
	return a.evaluate(ctx, p, func(r *reader) (promql.Query, error) {
		return a.engine.NewInstantQuery(ctx, r, nil, p.Get("query"), at)
	})
}

func (a *API) rangeQuery(ctx context.Context, p *params) (reply, error) {
	start, end := p.span(time.Time{}, time.Time{})
	step := p.duration("step", 0)
	if p.err == nil && (end.UnixMilli()-start.UnixMilli())/step.Milliseconds() > maxSteps {
		return reply{}, badData("exceeded maximum resolution of %d points per timeseries: use a longer step", maxSteps)
	}
	return a.evaluate(ctx, p, func(r *reader) (promql.Query, error) {
		return a.engine.NewRangeQuery(ctx, r, nil, p.Get("query"), start, end, step)
	})
}

func (a *API) evaluate(ctx context.Context, p *params, prepare func(*reader) (promql.Query, error)) (reply, error) {
	limit := p.limit()
	if p.err != nil {
		return reply{}, p.err
	}
	r := a.newReader()
	q, err := prepare(r)
	if err != nil {
		return reply{}, badData("invalid parameter \"query\": %v", err)
	}
	answer := reply{release: q.Close}
	result := r.run(ctx, a.engine, q)
	if result.Err != nil {
		return answer, result.Err
	}
	answer.Warnings, answer.Infos = result.Warnings.AsStrings(p.Get("query"), maxNotices, maxNotices)
	switch value := result.Value.(type) {
	case promql.Vector:
		answer.Data = promql.Vector(truncate(&answer, value, limit))
	case promql.Matrix:
		answer.Data = promql.Matrix(truncate(&answer, value, limit))
	default:
		answer.Data = value
	}
	return answer, nil
}

// run plans a query that was prepared on r, and executes it.
func (r *reader) run(ctx context.Context, engine *promql.Engine, q promql.Query) *promql.Result {
	statement := q.Statement().(*parser.EvalStmt)
	var err error
	if r.plan, err = newPlan(statement); err == nil {
		err = r.rankFirst(ctx, engine, statement)
	}
	if err != nil {
		return &promql.Result{Err: err}
	}
	return q.Exec(ctx)
}
