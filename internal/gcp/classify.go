package gcp

import (
	"net/http"
	"regexp"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/code"

	"github.com/berth/berth/internal/capacity"
)

// classOfReason is keyed in lower case without underscores, since Compute
// spells a reason quotaExceeded in an answer and QUOTA_EXCEEDED in an operation.
var classOfReason = map[string]capacity.FailureClass{
	"ratelimitexceeded":                    capacity.Throttled,
	"userratelimitexceeded":                capacity.Throttled,
	"resourceoperationrateexceeded":        capacity.Throttled,
	"quotaexceeded":                        capacity.CloudQuota,
	"resourcequotaexceeded":                capacity.CloudQuota,
	"zoneresourcepoolexhausted":            capacity.Stockout,
	"zoneresourcepoolexhaustedwithdetails": capacity.Stockout,
	"resourcepoolexhausted":                capacity.Stockout,
	"resourceavailability":                 capacity.Stockout,
	"stockout":                             capacity.Stockout,
	"resourcenotready":                     capacity.NotNow,
	"resourceinusebyanotherresource":       capacity.NotNow,
	"conditionnotmet":                      capacity.NotNow,
	"alreadyexists":                        capacity.Exists,
	"resourcealreadyexists":                capacity.Exists,
	"notfound":                             capacity.Missing,
	"resourcenotfound":                     capacity.Missing,
	"servicedisabled":                      capacity.Refused,
	"accessnotconfigured":                  capacity.Refused,
	"locationpolicyviolated":               capacity.Refused,
	"iampermissiondenied":                  capacity.Refused,
}

// Phrases decide only what codes and reasons leave open. They are matched in
// lower case, after resource names, which users choose, have been taken out.
var (
	resourceName   = regexp.MustCompile(`\S*projects/\S+`)
	speaksOfRate   = regexp.MustCompile(`per[ _-]?(minute|second|100 ?seconds)|rate limit|rate exceeded|too many requests`)
	speaksOfQuota  = regexp.MustCompile(`(?s)insufficient (\S+ ){0,3}quota|\bquota[ :].*(exceeded|exhausted|reached)|exceed\w* (\S+ ){0,4}quota|quota_exceeded`)
	mentionsQuota  = regexp.MustCompile(`(^|\s)quotas?([\s.,:]|$)`)
	speaksOfStock  = regexp.MustCompile(`resource_pool_exhausted|no more capacity|(not have|not) enough (resources|capacity)|(insufficient|lack of|out of) capacity|stockout|out of stock`)
	speaksOfLoss   = regexp.MustCompile(`state preempted|(was|been|got) preempted`)
	speaksOfState  = regexp.MustCompile(`not supported (when|while)|is not ready|(being|still|currently|is) (used|in use)|in use by|pending (\w+ )?operation|operation (\S+ )?(is )?(already |still )?in progress|(while|current|currently|is) (it is )?(in )?(the )?state|is in (\S+ )?state|must be (in )?(running|stopped)|while it is|being (created|deleted|updated)|unable to queue the operation`)
	speaksOfExpiry = regexp.MustCompile(`expired|valid[ _]?until|deadline|timed out`)
)

func (f fault) words() string {
	return resourceName.ReplaceAllString(strings.ToLower(f.message+" "+strings.Join(f.violations, " ")), "")
}

func (f fault) class() capacity.FailureClass {
	if f.api == resourceManagerAPI && (f.status == http.StatusNotFound || f.status == http.StatusNotImplemented) {
		// An endpoint need not serve this API, which Berth can do without.
		return capacity.Refused
	}
	if f.listing && (f.status == http.StatusNotFound || f.status == http.StatusMethodNotAllowed || f.status == http.StatusNotImplemented) {
		// The endpoint has no such list. Nothing is taken for gone on that word.
		return capacity.Missing
	}
	if f.status == http.StatusNotImplemented && !f.foreign {
		return capacity.Refused
	}
	if f.foreign && f.status != http.StatusTooManyRequests {
		// A proxy's 404 must not pass for Google's word that a resource is gone.
		return capacity.Unanswered
	}
	class := f.classByReason()
	if class == "" {
		class = f.classByCode()
	}
	switch {
	case f.status >= 500 && class != capacity.Stockout:
		return capacity.Unanswered
	case class == capacity.Missing && f.creating:
		// What is missing is the project, the zone or something the spec names.
		return capacity.Refused
	case class == capacity.CloudQuota && speaksOfRate.MatchString(f.words()):
		return capacity.Throttled
	}
	return class
}

func (f fault) classByReason() capacity.FailureClass {
	for _, reason := range f.reasons {
		if class, ok := classOfReason[strings.ToLower(strings.ReplaceAll(reason, "_", ""))]; ok {
			return class
		}
	}
	return ""
}

func (f fault) classByCode() capacity.FailureClass {
	later := f.status == 0
	switch f.code {
	case code.Code_NOT_FOUND:
		return capacity.Missing
	case code.Code_ALREADY_EXISTS:
		return capacity.Exists
	case code.Code_UNAUTHENTICATED:
		return capacity.Throttled
	case code.Code_RESOURCE_EXHAUSTED:
		return f.classOfExhaustion()
	case code.Code_ABORTED:
		return f.classByPhrase(capacity.NotNow)
	case code.Code_INVALID_ARGUMENT, code.Code_FAILED_PRECONDITION, code.Code_PERMISSION_DENIED, code.Code_OUT_OF_RANGE, code.Code_UNIMPLEMENTED:
		return f.classByPhrase(capacity.Refused)
	default:
	}
	switch {
	case later && f.code == code.Code_UNAVAILABLE && f.api == dataprocAPI:
		return f.classByPhrase(capacity.Stockout)
	case later:
		return f.classByPhrase(capacity.Internal)
	case speaksOfStock.MatchString(f.words()):
		return capacity.Stockout
	default:
		return capacity.Unanswered
	}
}

// classOfExhaustion tells apart the three things that share code 8 and status
// 429: too many calls, too little quota, and no hardware.
func (f fault) classOfExhaustion() capacity.FailureClass {
	words, later := f.words(), f.status == 0
	switch {
	case speaksOfRate.MatchString(words):
		return capacity.Throttled
	case len(f.violations) > 0 && (later || f.api != dataprocAPI):
		return capacity.CloudQuota
	case speaksOfStock.MatchString(words) && !speaksOfQuota.MatchString(words):
		return capacity.Stockout
	case later && (mentionsQuota.MatchString(words) || speaksOfQuota.MatchString(words)):
		return capacity.CloudQuota
	case later:
		return capacity.Stockout
	case speaksOfQuota.MatchString(words) && (f.api != dataprocAPI || strings.Contains(words, "insufficient")):
		return capacity.CloudQuota
	default:
		return capacity.Throttled
	}
}

func (f fault) classByPhrase(otherwise capacity.FailureClass) capacity.FailureClass {
	switch words := f.words(); {
	case speaksOfQuota.MatchString(words):
		return capacity.CloudQuota
	case speaksOfStock.MatchString(words), speaksOfLoss.MatchString(words) && (f.status == 0 || f.creating):
		return capacity.Stockout
	case otherwise == capacity.Refused && f.code != code.Code_PERMISSION_DENIED && speaksOfState.MatchString(words):
		return capacity.NotNow
	default:
		return otherwise
	}
}
