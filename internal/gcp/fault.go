package gcp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/code"

	"github.com/berth/berth/internal/capacity"
)

// fault is one of Google's errors in one shape, whichever API reported it, and
// whether in an answer, an operation or a dead resource.
type fault struct {
	api api
	// creating is set when the error is known to be about a creation.
	creating bool
	// listing is set for the answer to a list.
	listing bool
	// status is the HTTP status of an answer, and 0 for an error that came later.
	status int
	// foreign is set for an answer that does not have the shape of Google's errors.
	foreign bool
	code    code.Code
	reasons []string
	message string
	// violations are the descriptions in a QuotaFailure.
	violations []string
	retryAfter time.Duration
}

// rpcError is the union of google.rpc.Status and Compute's error envelope.
type rpcError struct {
	Code    number
	Status  text
	Message string
	Errors  []struct{ Reason, Code, Message text }
	Details []struct {
		Type       string `json:"@type"`
		Reason     text
		RetryDelay span
		Violations []struct{ Description, QuotaID text }
	}
}

// fault reads the error as one that came later, where Code is a gRPC code.
func (e rpcError) fault(a api) fault {
	f := fault{api: a, code: code.Code(e.Code), message: e.Message}
	var messages []string
	for _, item := range e.Errors {
		f.reasons = append(f.reasons, string(cmp.Or(item.Reason, item.Code)))
		messages = append(messages, string(item.Message))
	}
	f.message = cmp.Or(f.message, strings.Join(messages, " "))
	for _, detail := range e.Details {
		if detail.Reason != "" {
			f.reasons = append(f.reasons, string(detail.Reason))
		}
		f.retryAfter = max(f.retryAfter, time.Duration(detail.RetryDelay))
		if strings.HasSuffix(detail.Type, ".QuotaFailure") {
			for _, violation := range detail.Violations {
				f.violations = append(f.violations, string(violation.Description+" "+violation.QuotaID))
			}
		}
	}
	return f
}

func readErrorAnswer(k call, status int, header http.Header, answer []byte) fault {
	var envelope struct{ Error *rpcError }
	// A part of the wrong type is skipped, and the rest still read.
	_ = json.Unmarshal(answer, &envelope)
	f := fault{api: k.api, foreign: true}
	if e := envelope.Error; e != nil && (e.Code != 0 || e.Message != "" || e.Status != "") {
		f = e.fault(k.api)
		f.code = code.Code(code.Code_value[string(e.Status)])
	}
	f.status, f.creating, f.code = status, k.verb == verbCreate, cmp.Or(f.code, codeOfStatus(status))
	f.listing = k.verb == verbList
	f.message = cmp.Or(f.message, fmt.Sprintf("%s answered %d %s", k.api.service(), status, http.StatusText(status)))
	if seconds, err := strconv.ParseInt(header.Get("Retry-After"), 10, 32); err == nil {
		f.retryAfter = max(f.retryAfter, time.Duration(seconds)*time.Second)
	}
	return f
}

func codeOfStatus(status int) code.Code {
	switch status {
	case http.StatusUnauthorized:
		return code.Code_UNAUTHENTICATED
	case http.StatusForbidden:
		return code.Code_PERMISSION_DENIED
	case http.StatusNotFound:
		return code.Code_NOT_FOUND
	case http.StatusRequestTimeout:
		return code.Code_DEADLINE_EXCEEDED
	case http.StatusConflict:
		return code.Code_ALREADY_EXISTS
	case http.StatusPreconditionFailed:
		return code.Code_ABORTED
	case http.StatusTooManyRequests:
		return code.Code_RESOURCE_EXHAUSTED
	case 499:
		return code.Code_CANCELLED
	}
	if status/100 == 4 {
		return code.Code_INVALID_ARGUMENT
	}
	return code.Code_UNKNOWN
}

// failure keeps Google's words, and adds the reason where they leave it out.
func (f fault) failure() *capacity.Failure {
	message := cmp.Or(strings.TrimSpace(f.message), "Google reported "+f.code.String()+" and gave no message")
	if len(f.reasons) > 0 && !strings.Contains(message, f.reasons[0]) {
		message += " (" + f.reasons[0] + ")"
	}
	return &capacity.Failure{Class: f.class(), Message: message, RetryAfter: f.retryAfter}
}

func failuref(class capacity.FailureClass, format string, args ...any) *capacity.Failure {
	return &capacity.Failure{Class: class, Message: fmt.Sprintf(format, args...)}
}

func unreadable(why string) *capacity.Failure {
	return failuref(capacity.Unanswered, "Google's answer could not be read: %s", why)
}

// classOf returns the class of a Failure, and "" for nil.
func classOf(err error) capacity.FailureClass {
	if failure, ok := errors.AsType[*capacity.Failure](err); ok {
		return failure.Class
	}
	return ""
}

// barred reports whether Google answered that something is closed to the caller.
func barred(err error) bool {
	return classOf(err) == capacity.Refused || classOf(err) == capacity.Missing
}
