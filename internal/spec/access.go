package spec

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/tree"
)

// tpuNodes returns the nodes of a TPU kind, and none for another kind.
func tpuNodes(kind capacity.Kind, root place) []place {
	if kind == capacity.TPUNode {
		return []place{root}
	}
	var nodes []place
	for _, nodeSpec := range root.each("tpu.nodeSpec") {
		nodes = append(nodes, nodeSpec.ensure("node"))
	}
	return nodes
}

// WithServiceAccounts refuses a body that names a service account which is not
// allowed, where "*" allows any. Whatever names none gets the first allowed one.
func WithServiceAccounts(kind capacity.Kind, body json.RawMessage, allowed []string) (json.RawMessage, error) {
	_, root, err := openKind(kind, body)
	if err != nil {
		return nil, err
	}
	var fallback string
	if i := slices.IndexFunc(allowed, func(account string) bool { return account != "*" }); i >= 0 {
		fallback = allowed[i]
	}
	r := &reading{}
	check := func(path, account string) {
		switch {
		case slices.ContainsFunc(allowed, func(a string) bool { return a == "*" || strings.EqualFold(a, account) }):
		case len(allowed) == 0:
			r.fail(path, "this project's specs may name no service account; remove it, or ask an admin to allow %.200q", account)
		default:
			r.fail(path, "%.200q is not allowed in this project; use one of %s", account, strings.Join(allowed, ", "))
		}
	}
	for _, slot := range accountSlots(kind, root) {
		if named := slot.holder.At(slot.object).Member(slot.key); named != nil && named.Text != "" {
			check(tree.Join(slot.holder.at(slot.object).path, slot.key), named.Text)
		} else if fallback != "" {
			slot.holder.Ensure(slot.object).Put(slot.key, text(fallback))
		}
	}
	for _, mapped := range root.each("config.securityConfig.identityConfig.userServiceAccountMapping") {
		check(mapped.path, mapped.Text)
	}
	// An older form of the same mapping: "user:account,user:account".
	for _, property := range root.each("config.softwareConfig.properties") {
		if strings.HasSuffix(property.Key, "multi-tenancy.user.mapping") {
			for pair := range strings.SplitSeq(property.Text, ",") {
				check(property.path, strings.TrimSpace(pair[strings.IndexByte(pair, ':')+1:]))
			}
		}
	}
	if err := capacity.InvalidFields(r.wrong); err != nil {
		return nil, err
	}
	return root.canonical(), nil
}

// accountSlot is where a body says what its machines or pods run as: the key
// of an object that may not be there yet.
type accountSlot struct {
	holder      place
	object, key string
}

func accountSlots(kind capacity.Kind, root place) []accountSlot {
	var slots []accountSlot
	for _, node := range tpuNodes(kind, root) {
		slots = append(slots, accountSlot{node, "serviceAccount", "email"})
	}
	if root.has("virtualClusterConfig") {
		for _, pod := range []string{"agent", "spark.driver", "spark.executor"} {
			key := "dataproc:dataproc.gke." + pod + ".google-service-account"
			slots = append(slots, accountSlot{root, kubernetesPath + ".kubernetesSoftwareConfig.properties", key})
		}
	} else if kind == capacity.DataprocCluster {
		slots = append(slots, accountSlot{root, "config.gceClusterConfig", "serviceAccount"})
	}
	return slots
}

var sshKey = regexp.MustCompile(`^\w[-\w.]{0,31}:(ssh|ecdsa|sk)-[-\w@.]+ [!-~]+( \PC*)?$`)

// WithSSHKeys adds keys, each "user:public key", to the ssh-keys metadata of
// every TPU node that lacks them. Its errors are about the field sshKeys.
func WithSSHKeys(kind capacity.Kind, body json.RawMessage, keys []string) (json.RawMessage, error) {
	if len(keys) == 0 {
		return body, nil
	}
	_, root, err := openKind(kind, body)
	if err != nil {
		return nil, err
	}
	const maxKeys, maxAdded = 100, 1 << 20
	nodes := tpuNodes(kind, root)
	switch {
	case len(nodes) == 0:
		return nil, capacity.Invalidf("sshKeys", "a %s has no TPU VMs to put keys on; remove them", kind)
	case len(keys) > maxKeys || len(strings.Join(keys, ""))*len(nodes) > maxAdded:
		return nil, capacity.Invalidf("sshKeys", "give at most %d keys, and at most 1 MiB of them over all node specs", maxKeys)
	}
	trimmed := make([]string, len(keys))
	for i, key := range keys {
		// The key is not quoted back, since it may be a private one pasted by mistake.
		if trimmed[i] = strings.TrimSpace(key); !sshKey.MatchString(trimmed[i]) {
			return nil, capacity.Invalidf(tree.Index("sshKeys", i), `must be a user and a public key on one line, as in "ada:ssh-ed25519 AAAA..."`)
		}
	}
	for _, node := range nodes {
		lines := strings.FieldsFunc(node.TextAt("metadata.ssh-keys"), func(c rune) bool { return c == '\n' || c == '\r' })
		for _, key := range trimmed {
			if !slices.Contains(lines, key) {
				lines = append(lines, key)
			}
		}
		node.Ensure("metadata").Put("ssh-keys", text(strings.Join(lines, "\n")))
	}
	return root.canonical(), nil
}

// WithoutSSHKeys takes out the lines that WithSSHKeys added for those keys.
func WithoutSSHKeys(kind capacity.Kind, body json.RawMessage, keys []string) json.RawMessage {
	if len(keys) == 0 {
		return body
	}
	_, root, err := openKind(kind, body)
	if err != nil {
		return body
	}
	for _, node := range tpuNodes(kind, root) {
		lines := slices.DeleteFunc(strings.Split(node.TextAt("metadata.ssh-keys"), "\n"), func(line string) bool {
			return slices.ContainsFunc(keys, func(key string) bool { return strings.TrimSpace(key) == line })
		})
		if kept := strings.Join(lines, "\n"); kept != "" {
			node.At("metadata").Put("ssh-keys", text(kept))
		} else {
			node.Take("metadata.ssh-keys")
		}
	}
	prune(root.Node, messages[string(kind)])
	return root.canonical()
}
