package browser

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/berth/berth/internal/postgres/pgtest"
	"github.com/berth/berth/internal/server/servertest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func lacking(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("CI is set, and there is no %s", what)
	}
	t.Skipf("skipped: there is no %s", what)
}

func chromium(t *testing.T) string {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		lacking(t, "chromium on PATH")
	}
	return path
}

// tab is a separate browser that can reach only loopback. An exception in a script, or a violation of the content security
// policy, fails the test.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func newTab(t *testing.T) *tab {
	t.Helper()
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(chromium(t)),
		chromedp.WindowSize(1360, 900),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
	}
	for _, flag := range []string{
		"headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update",
		"disable-sync", "disable-dev-shm-usage", "no-proxy-server", "hide-scrollbars",
	} {
		options = append(options, chromedp.Flag(flag, true))
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, cancel := chromedp.NewContext(allocator)
	messages, read := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(read)
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.IsException() || message.Source == "security" {
				t.Errorf("the browser's console says: %s", message)
			}
		}
	}()
	t.Cleanup(func() { cancel(); stop(); <-read })
	return &tab{t, ctx}
}

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, servertest.Patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatalf("%v\nthe page says: %s", err, b.text())
	}
	return value
}

func (b *tab) text() string {
	ctx, cancel := context.WithTimeout(b.ctx, servertest.Patience)
	defer cancel()
	text, _ := chromedp.Run(ctx, chromedp.Evaluate[string](`location.href + "\n" + document.body.innerText`))
	return text
}

func (b *tab) open(url string) {
	b.t.Helper()
	run(b, chromedp.Navigate(url))
}

// until polls a JavaScript expression until it is true, even if the browser navigates meanwhile.
func (b *tab) until(expression string) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, servertest.Patience)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		if holds, _ := chromedp.Run(ctx,
			chromedp.Evaluate[bool](`document.readyState == "complete" && !!(`+expression+`)`)); holds {
			return
		}
	}
	b.t.Fatalf("waited in vain for %s\nthe page says: %s", expression, b.text())
}

func (b *tab) see(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`[...document.querySelectorAll(%q)].some(e => e.checkVisibility() && e.innerText.includes(%q))`, selector,
		text))
}

// click sends a real mouse click, so it fails for an element that is covered. It clicks on coordinates, because a live region may
// replace the element at any time. A response can also move the element, so a click that misses is cancelled and repeated.
func (b *tab) click(selector string) {
	b.t.Helper()
	for range 5 {
		b.see(selector, "")
		at := run(b, chromedp.Evaluate[[2]float64](fmt.Sprintf(`{
			const selector = %q, target = document.querySelector(selector);
			window.missed = false;
			addEventListener("click", (event) => {
				window.missed = !event.target.closest(selector) && !event.target.closest("label")?.control?.matches(selector);
				if (window.missed) event.preventDefault(), event.stopPropagation();
			}, {capture: true, once: true});
			target.scrollIntoView({block: "center"});
			const box = target.getBoundingClientRect();
			[box.x + box.width / 2, box.y + box.height / 2];
		}`, selector)))
		run(b, chromedp.MouseClickXY(at[0], at[1]))
		// The script can fail if the click has led to another page.
		if missed, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`!!window.missed`)); !missed {
			return
		}
	}
	b.t.Fatalf("every click missed %s\nthe page says: %s", selector, b.text())
}

func (b *tab) fill(selector, text string) {
	b.t.Helper()
	b.see(selector, "")
	run(b, chromedp.Evaluate[bool](fmt.Sprintf(`{
		const field = document.querySelector(%q);
		field.focus();
		field.select();
		document.execCommand("insertText", false, %q);
	}`, selector, text)))
}

func (b *tab) signIn(env *servertest.Env, token string) {
	b.t.Helper()
	b.open(env.URL + "/ui/sign-in")
	b.fill("[name=token]", token)
	run(b, chromedp.KeyEvent("\r"))
	b.see("h1", "Overview")
}

func (b *tab) address() string {
	b.t.Helper()
	return run(b, chromedp.Location())
}
