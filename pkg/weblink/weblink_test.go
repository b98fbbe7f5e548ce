package weblink

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWebLinksAreKept(t *testing.T) {
	for _, link := range []string{
		"http://example.com", "https://example.com/a?b=100%#c", "HTTPS://EXAMPLE.COM", " https://example.com\n",
		"https://*.example.com/", "Runbook|https://example.com", "Run book | https://example.com", "|https://example.com",
	} {
		require.Equal(t, []string{link}, Filter([]string{link}))
	}
}

func TestOtherLinksAreDropped(t *testing.T) {
	for _, link := range []string{
		"", "|", "javascript:void(0)", "Repo|javascript:void(0)", "Repo | JavaScript:void(0)", "Repo|java\tscript:void(0)",
		"javascript://example.com/%0Avoid(0)", "javascript:void('https://example.com')", "Repo|javascript:void(0)|https://example.com",
		"data:text/html,x", "vbscript:x", "file:///etc/hosts", "//example.com", "/applications", "httpſ://example.com",
	} {
		require.Empty(t, Filter([]string{link}), link)
	}
}

func TestBarInsideAURLIsEscaped(t *testing.T) {
	links := []string{"https://example.com/(a|b)", "Logs|https://example.com/?q=a|b", "https://example.com/|javascript:void(0)"}
	require.Equal(t, []string{
		"https://example.com/(a%7Cb)", "Logs|https://example.com/?q=a%7Cb", "https://example.com/%7Cjavascript:void(0)",
	}, Filter(links))
	require.Equal(t, "https://example.com/(a|b)", links[0])
}

func TestWhatTheUIOpensIsAlwaysAWebAddress(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"|", "|", " ", "\t", "https://", "http://", "javascript:", "://", "title", "/"}
	admitted := 0
	for range 20000 {
		var text strings.Builder
		for range random.IntN(7) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		link, ok := Admit(text.String())
		if !ok {
			continue
		}
		admitted++
		parts := strings.Split(link, "|")
		require.LessOrEqual(t, len(parts), 2, link)
		require.Regexp(t, `^\s*https?://`, parts[len(parts)-1], link)
		require.Equal(t, []string{link}, Filter([]string{link}), "filtering twice changes nothing")
	}
	require.Greater(t, admitted, 1000)
}
