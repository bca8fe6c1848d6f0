package server

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

const sessionCookie = "orchestrator_session"

type token struct {
	name     string
	digest   [sha256.Size]byte
	readOnly bool
	mayApply bool
}

// session is what a browser keeps in place of a token. It only ever reads, so no other site can act through it.
func (t token) session() string {
	mac := hmac.New(sha256.New, t.digest[:])
	mac.Write([]byte(sessionCookie))
	return hex.EncodeToString(mac.Sum(nil))
}

// bearer returns the token that a request carries, or nil.
func (s *Server) bearer(r *http.Request) *token {
	scheme, value, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	digest := sha256.Sum256([]byte(strings.TrimSpace(value)))
	for i, known := range s.tokens {
		if strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(digest[:], known.digest[:]) == 1 {
			return &s.tokens[i]
		}
	}
	return nil
}

func (s *Server) mayRead(r *http.Request) bool {
	if s.config.Public || s.fromThisMachine(r) || s.bearer(r) != nil {
		return true
	}
	for _, cookie := range r.CookiesNamed(sessionCookie) {
		for _, known := range s.tokens {
			if subtle.ConstantTimeCompare([]byte(cookie.Value), []byte(known.session())) == 1 {
				return true
			}
		}
	}
	return false
}

// fromThisMachine is false behind a proxy, and for a page that has had its own name resolved to loopback.
func (s *Server) fromThisMachine(r *http.Request) bool {
	reached, _ := url.Parse(s.url) // the configuration has checked it
	proxied := r.Header.Get("Forwarded")+r.Header.Get("X-Forwarded-For")+r.Header.Get("X-Real-Ip") != ""
	return !proxied && loopback(s.listener.Addr().String()) && loopback(reached.Host) && loopback(r.Host)
}

func loopback(address string) bool {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

var errNoToken = refuse(http.StatusUnauthorized, "this needs a token: send the header `Authorization: Bearer TOKEN`")

func (s *Server) reading(handle handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if !s.mayRead(r) {
			return errNoToken
		}
		return handle(w, r)
	}
}

func (s *Server) changing(handle handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		switch bearer := s.bearer(r); {
		case bearer == nil:
			return errNoToken
		case bearer.readOnly:
			return refuse(http.StatusForbidden, "token %s is read-only", bearer.name)
		}
		return handle(w, r)
	}
}

// signIn lets a browser follow links to logs and reports, on which it cannot put a header.
func (s *Server) signIn(w http.ResponseWriter, r *http.Request) error {
	bearer := s.bearer(r)
	if bearer == nil {
		return errNoToken
	}
	http.SetCookie(w, &http.Cookie{
		Name: sessionCookie, Value: bearer.session(), Path: "/", MaxAge: 30 * 24 * 60 * 60,
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: strings.HasPrefix(s.url, "https:"),
	})
	return reply(w, http.StatusOK, struct {
		Name     string `json:"name"`
		ReadOnly bool   `json:"read_only"`
	}{bearer.name, bearer.readOnly})
}
