package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/berth/berth/client"
)

const (
	typeJSON = "application/json"
	typeYAML = "application/yaml"
	// maxBody is the server's limit.
	maxBody       = 1 << 20
	byteOrderMark = "\uFEFF"
)

// file is a body for the server, which does the checking.
type file struct {
	name        string
	contentType string
	data        []byte
}

// readFile reads the file at path, or standard input for "-".
func (a *app) readFile(path string) (file, error) {
	f, source := file{name: "standard input"}, a.stdin
	if path != "-" {
		opened, err := os.Open(path)
		if err != nil {
			return f, usageErrorf("%w", err)
		}
		defer opened.Close()
		f.name, source = path, opened
	}
	var err error
	if f.data, err = io.ReadAll(io.LimitReader(source, maxBody+1)); err != nil {
		return f, usageErrorf("%w", err)
	}
	text := bytes.TrimSpace(f.text())
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case len(f.data) > maxBody:
		return f, usageErrorf("%s is larger than the limit of 1 MiB", f.name)
	case len(text) == 0:
		return f, usageErrorf("%s is empty", f.name)
	case extension == ".json", extension != ".yaml" && extension != ".yml" && text[0] == '{':
		f.contentType = typeJSON
	default:
		f.contentType = typeYAML
	}
	return f, nil
}

func (f file) text() []byte { return bytes.TrimPrefix(f.data, []byte(byteOrderMark)) }

// with returns the file with the flags' fields set in it. Given a kind, a file
// that has no spec field is itself the spec. Without flags it is left as it is.
func (f file) with(flags client.RequestInput) (file, error) {
	fields, err := json.Marshal(flags)
	if err != nil || string(fields) == "{}" {
		return f, err
	}
	set := setYAML
	if f.contentType == typeJSON {
		set = setJSON
	}
	if f.data, err = set(f.text(), fields, flags.Kind != ""); err != nil {
		return f, usageErrorf("%s: %w", f.name, err)
	}
	return f, nil
}

var errNoObject = errors.New("expected the fields of a request or a spec, not a list or a single value")

func setJSON(text, fields []byte, maybeSpec bool) ([]byte, error) {
	var body, over map[string]json.RawMessage
	err := json.Unmarshal(text, &body)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, usageErrorf("line %d: %w", 1+bytes.Count(text[:syntax.Offset], []byte("\n")), err)
	}
	if body == nil {
		return nil, errNoObject
	}
	if maybeSpec && body["spec"] == nil {
		body = map[string]json.RawMessage{"spec": text}
	}
	if err := json.Unmarshal(fields, &over); err != nil {
		return nil, err
	}
	maps.Copy(body, over)
	return json.Marshal(body)
}

// setYAML works on nodes, so that a scalar such as 2.0 keeps its text.
func setYAML(text, fields []byte, maybeSpec bool) ([]byte, error) {
	var document, extra, over yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil, errors.New("it holds only comments")
	} else if err != nil {
		return nil, err
	}
	for err := decoder.Decode(&extra); !errors.Is(err, io.EOF); err = decoder.Decode(&extra) {
		if err != nil || extra.Content[0].Tag != "!!null" {
			return nil, errors.New("it holds several YAML documents; submit one at a time")
		}
	}
	body := document.Content[0]
	if body.Kind != yaml.MappingNode {
		return nil, errNoObject
	}
	if maybeSpec && keyIndex(body, "spec") < 0 {
		body = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{{Kind: yaml.ScalarNode, Value: "spec"}, body}}
	}
	if err := yaml.Unmarshal(fields, &over); err != nil {
		return nil, err
	}
	for pair := range slices.Chunk(over.Content[0].Content, 2) {
		if i := keyIndex(body, pair[0].Value); i >= 0 {
			pair[1].Anchor = body.Content[i+1].Anchor
			body.Content[i+1] = pair[1]
		} else {
			body.Content = append(body.Content, pair...)
		}
	}
	return yaml.Marshal(body)
}

func keyIndex(mapping *yaml.Node, key string) int {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}
