package server

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"orchestrator/internal/report"
)

//go:embed dashboard
var dashboardFiles embed.FS

const dashboardPage = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>orchestrator</title>
<link rel="icon" href="data:,">
<style>%s</style>
</head>
<body>
<noscript><p>The dashboard needs JavaScript. <a href="api/v1/runs">The API</a> has its data.</p></noscript>
<script>%s</script>
</body>
</html>
`

// dashboard returns the page, and a policy under which nothing else runs in it: an artifact has the same origin.
var dashboard = sync.OnceValues(func() (page, policy string) {
	read := func(names ...string) (all string) {
		for _, name := range names {
			content, _ := dashboardFiles.ReadFile("dashboard/" + name) // they are compiled in
			all += strings.ReplaceAll(string(content), "\r\n", "\n")
		}
		return all
	}
	hash := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	styles, script := report.Look()
	styles += read("dashboard.css")
	script += read("api.js", "grid.js", "runs.js", "run.js", "search.js", "main.js")
	return fmt.Sprintf(dashboardPage, styles, script), "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
		"connect-src 'self'; img-src data:; style-src " + hash(styles) + "; script-src " + hash(script)
})

// serveDashboard needs no token: the page holds no data, and asks for one when the API does.
func serveDashboard(w http.ResponseWriter, _ *http.Request) error {
	page, policy := dashboard()
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("Content-Type", contentTypes[".html"])
	_, _ = io.WriteString(w, page) // a client that has gone needs no answer
	return nil
}
