// Package weblink decides which of an application's links reach the web UI, whose Summary tab puts
// them in an href unchecked (CVE-2026-45738). A link is "URL" or "title|URL".
package weblink

import "strings"

// Admit returns the link if it leads to an http or https URL. Any "|" inside the URL comes back
// escaped, since the UI would take the text after it for the address.
func Admit(link string) (string, bool) {
	if title, target, _ := strings.Cut(link, "|"); isWeb(target) {
		return title + "|" + escapeBars(target), true
	}
	if isWeb(link) {
		return escapeBars(link), true
	}
	return "", false
}

// Filter returns the admitted links, and leaves its argument as it is.
func Filter(links []string) []string {
	admitted := links[:0:0]
	for _, link := range links {
		if link, ok := Admit(link); ok {
			admitted = append(admitted, link)
		}
	}
	return admitted
}

// isWeb looks at the scheme alone: browsers open many addresses that net/url refuses.
func isWeb(address string) bool {
	scheme, _, found := strings.Cut(strings.TrimLeft(address, " \t\r\n"), "://")
	scheme = strings.ToLower(scheme)
	return found && (scheme == "http" || scheme == "https")
}

func escapeBars(address string) string { return strings.ReplaceAll(address, "|", "%7C") }
