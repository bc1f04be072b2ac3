package beacon_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"

	"github.com/timetrack/timetrack/e2e/browser"
)

func TestInChromium(t *testing.T) {
	chromium := browser.Start(t, chromedp.IgnoreCertErrors)
	openTab := func(t *testing.T) tab { return chromiumTab{t, chromium, browser.Tab(t, chromium)} }
	for _, scenario := range scenarios {
		t.Run(scenario.name, func(t *testing.T) { scenario.run(newSite(t, openTab)) })
	}
}

type chromiumTab struct {
	t            *testing.T
	browser, tab context.Context
}

func (c chromiumTab) visit(address string) {
	c.t.Helper()
	browser.Do(c.t, c.tab, chromedp.Navigate(address))
}

func (c chromiumTab) click(selector string) {
	c.t.Helper()
	browser.Do(c.t, c.tab, chromedp.Click(chromedp.CSS(selector)))
}

func (c chromiumTab) evaluate(expression string) json.RawMessage {
	c.t.Helper()
	return browser.Eval[json.RawMessage](c.t, c.tab, expression)
}

func (c chromiumTab) cover() (uncover func()) {
	c.bringToFront(browser.Tab(c.t, c.tab, chromedp.WithNewWindow(false)))
	return func() { c.bringToFront(c.tab) }
}

func (c chromiumTab) bringToFront(tab context.Context) {
	if _, err := chromedp.Call(tab, page.BringToFront, cdp.Empty{}); err != nil {
		c.t.Fatal(err)
	}
}

func (chromiumTab) clockStep() float64 { return 0 }

func (c chromiumTab) close() { c.closeTarget(chromedp.FromContext(c.tab).Target.TargetID) }

func (c chromiumTab) closeTarget(id target.ID) {
	if _, err := chromedp.CallBrowser(c.browser, target.CloseTarget, target.CloseTargetParams{TargetID: id}); err != nil {
		c.t.Fatal(err)
	}
}
