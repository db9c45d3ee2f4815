package notify

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"strconv"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/berth/berth/internal/store"
	"github.com/berth/berth/internal/wire"
)

const postTimeout = 15 * time.Second

// NewSecret returns a signing secret in the form that Standard Webhooks libraries take.
func NewSecret() string {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // It never fails.
	return "whsec_" + base64.StdEncoding.EncodeToString(key)
}

// post makes one try and returns the status of the answer, whose body it never reads.
func post(ctx context.Context, hook store.Webhook, d *store.Delivery, allowed guard) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	request, err := signed(ctx, hook, d)
	if err != nil {
		return 0, err
	}
	client := http.Client{
		// A proxy would dial in the guard's place, and a kept connection would outlive a change to its list.
		Transport: &http.Transport{
			Proxy: nil, DisableKeepAlives: true, DialContext: (&net.Dialer{Control: allowed.control, Timeout: postTimeout}).DialContext,
			TLSHandshakeTimeout: postTimeout, MaxResponseHeaderBytes: 64 << 10,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	_ = response.Body.Close()
	return response.StatusCode, nil
}

func signed(ctx context.Context, hook store.Webhook, d *store.Delivery) (*http.Request, error) {
	body, err := bodyOf(d.Payload, wire.WebhookFormat(hook.Format))
	if err != nil {
		return nil, err
	}
	signer, err := standardwebhooks.NewWebhook(hook.Secret)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	signature, err := signer.Sign(d.ID, now, body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, hook.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "berth")
	request.Header.Set(standardwebhooks.HeaderWebhookID, d.ID)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return request, nil
}

func bodyOf(payload json.RawMessage, format wire.WebhookFormat) ([]byte, error) {
	if format != wire.WebhookFormatSlack {
		return payload, nil
	}
	var n Notification
	if err := json.Unmarshal(payload, &n); err != nil {
		return nil, err
	}
	return n.slack()
}

// troubleOf says why a try failed, and is empty if it did not. It never quotes
// the error, which holds the URL and may hold addresses of Berth's own network.
func troubleOf(status int, err error) string {
	_, unresolved := errors.AsType[*net.DNSError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, errNotPublic):
		return "The address is private, loopback or link-local; an admin can add its network to webhookAllowedNetworks in /v1/settings."
	case errors.Is(err, context.Canceled):
		return "Berth stopped before the receiver answered."
	case unresolved:
		return "The host's name could not be resolved."
	case untrusted:
		return "The receiver's certificate is not trusted, has expired or is for another name."
	case errors.Is(err, context.DeadlineExceeded):
		return "The receiver did not answer within " + postTimeout.String() + "."
	case err != nil:
		return "The connection was refused or broke off."
	case status/100 == 2:
		return ""
	case status/100 == 3:
		return "The receiver answered with a redirect, which is not followed; give the final URL."
	}
	return "The receiver answered " + strconv.Itoa(status) + "."
}
