// Package portal serves Berth's pages for people, on the same broker calls as the API.
package portal

// DemoUser is someone whom a visitor may become with one click. Only `server dev` has any.
type DemoUser struct {
	// Title says what the user is in the demo, such as "Approver in vision".
	Subject, Title, Token string
}
