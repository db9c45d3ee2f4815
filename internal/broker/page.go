package broker

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/berth/berth/internal/capacity"
)

const (
	defaultPageSize = 100
	maxPageSize     = 500
)

// Page asks for one page of a list. The zero value is the first.
type Page struct {
	Size  int
	Token string
}

var errPageToken = capacity.Invalidf("pageToken", "is not one that this list gave; pass nextPageToken as it came, or leave it out to start again")

// open returns how many items the page holds, and the key of the last item before it.
func (p Page) open() (size int, after string, err error) {
	if p.Size < 0 {
		return 0, "", capacity.Invalidf("pageSize", "is negative; write a number from 1 to %d", maxPageSize)
	}
	if p.Token != "" {
		raw, _ := base64.RawURLEncoding.DecodeString(p.Token)
		after = string(raw[min(crc32.Size, len(raw)):])
		if pageToken(after) != p.Token || !utf8.ValidString(after) || strings.ContainsRune(after, 0) {
			return 0, "", errPageToken
		}
	}
	return min(cmp.Or(p.Size, defaultPageSize), maxPageSize), after, nil
}

// openNewestFirst is open for a list by event id, which pages downward.
func (p Page) openNewestFirst() (size int, before int64, err error) {
	size, last, err := p.open()
	if err != nil || p.Token == "" {
		return size, math.MaxInt64, err
	}
	if before, err = strconv.ParseInt(last, 10, 64); err != nil {
		return 0, 0, errPageToken
	}
	return size, before, nil
}

// pageToken names the page after a key. Its checksum catches a token that was
// cut short, and guards nothing: a list shows only what its caller may see.
func pageToken(key string) string {
	sum := binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE([]byte(key)))
	return base64.RawURLEncoding.EncodeToString(append(sum, key...))
}

// cutPage takes up to size+1 items, and returns one page and the token of the next.
func cutPage[T any](items []T, size int, key func(T) string) (page []T, next string) {
	if len(items) <= size {
		return items, ""
	}
	return items[:size], pageToken(key(items[size-1]))
}

// pageOf returns one page of a whole list, which is sorted by key.
func pageOf[T any](all []T, p Page, key func(T) string) (page []T, next string, err error) {
	size, after, err := p.open()
	if err != nil {
		return nil, "", err
	}
	start, found := slices.BinarySearchFunc(all, after, func(item T, after string) int { return strings.Compare(key(item), after) })
	if found {
		start++
	}
	page, next = cutPage(all[start:], size, key)
	return page, next, nil
}

// each converts a list. The result is never nil, so it is [] in JSON.
func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
