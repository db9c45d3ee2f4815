package auth

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/berth/berth/internal/capacity"
)

// identityOf reads the person out of a token whose signature has been checked.
func (o *OIDC) identityOf(token *oidc.IDToken) (Identity, error) {
	var claims map[string]json.RawMessage
	var email string
	if token.Claims(&claims) != nil || json.Unmarshal(claims["email"], &email) != nil || email == "" {
		return Identity{}, capacity.Errorf(capacity.Unauthenticated, "The ID token has no e-mail address; ask for the scope email, or pass gcloud --include-email.")
	}
	// Some providers write it as a string.
	if strings.Trim(string(claims["email_verified"]), `"`) != "true" {
		return Identity{}, capacity.Errorf(capacity.Unauthenticated, "The identity provider has not verified %.100q; verify the address there.", email)
	}
	subject, domain, ok := personOf(email)
	if !ok {
		return Identity{}, capacity.Errorf(capacity.Unauthenticated, "%.100q is not a plain e-mail address; sign in with another account.", email)
	}
	if len(o.options.Domains) > 0 && !slices.ContainsFunc(o.options.Domains, func(allowed string) bool { return strings.EqualFold(allowed, domain) }) {
		return Identity{}, capacity.Errorf(capacity.Unauthenticated, "Addresses at %s may not sign in here; use your work account.", domain)
	}
	return Identity{Subject: subject, Groups: groupsOf(claims[o.options.GroupsClaim]), ExpiresAt: token.Expiry}, nil
}

// personOf takes only what can be no other kind of subject. It takes only
// ASCII, since lower case makes a colleague's k of the Kelvin sign.
func personOf(email string) (subject, domain string, ok bool) {
	subject = strings.ToLower(email)
	_, domain, _ = strings.Cut(subject, "@")
	ascii := !strings.ContainsFunc(email, func(r rune) bool { return r > unicode.MaxASCII })
	return subject, domain, ascii && len(subject) <= maxSubject && emailForm.MatchString(subject)
}

// groupsOf reads a list of names or one name, and drops those that no role could be given to.
func groupsOf(claim json.RawMessage) []string {
	groups := make([]string, 1)
	if json.Unmarshal(claim, &groups[0]) != nil {
		_ = json.Unmarshal(claim, &groups) // What is not a string stays empty.
	}
	groups = slices.DeleteFunc(groups, func(group string) bool {
		subject, _ := ParseSubject(groupPrefix + group)
		return subject != groupPrefix+group
	})
	slices.Sort(groups)
	return slices.Compact(groups)
}
