package tree

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)

func isJSONNumber(text string) bool { return jsonNumber.MatchString(text) }

// Bool reads a boolean in any of YAML's spellings, quoted or not.
func (n *Node) Bool() (value, ok bool) {
	if !n.Scalar() {
		return false, false
	}
	switch strings.ToLower(n.Text) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}

// Int reads a whole decimal number, quoted or not. It takes 2.0, which is how
// tools that have only floats write 2.
func (n *Node) Int() (int64, bool) {
	if !n.Scalar() {
		return 0, false
	}
	if value, err := strconv.ParseInt(n.Text, 10, 64); err == nil {
		return value, true
	}
	const exact = 1 << 53
	if value, ok := n.Float(); ok && value == math.Trunc(value) && math.Abs(value) < exact {
		return int64(value), true
	}
	return 0, false
}

// Float reads a finite decimal number, quoted or not.
func (n *Node) Float() (float64, bool) {
	if !n.Scalar() || strings.ContainsAny(n.Text, "xXnN") { // Hexadecimal, Inf and NaN.
		return 0, false
	}
	value, err := strconv.ParseFloat(n.Text, 64)
	return value, err == nil
}

// Mismatch says what a value should have been, and what it is.
func (n *Node) Mismatch(wanted string) string {
	if n.Scalar() {
		return fmt.Sprintf("must be %s, not %.60q", wanted, n.Text)
	}
	return fmt.Sprintf("must be %s, not %s", wanted, n.Kind)
}
