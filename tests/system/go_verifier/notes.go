package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"regexp"
	"sort"
	"strconv"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

const name, digest = `[a-z0-9][a-z0-9._-]{0,39}`, `[0-9a-f]{64}`

type event struct {
	Actor, Body, Chain, Ledger, Prev, Time, Type string
	Attachments, Seen                            []string
	Clock, Seq, V                                int64
	restsOn                                      map[string]bool
	id, note, key                                string
	hash                                         tlog.Hash
	header, refs                                 map[string]any
}

func is(pattern, text string) bool {
	return regexp.MustCompile(`^(?:` + pattern + `)$`).MatchString(text)
}

func unbase64(text string) []byte {
	raw, _ := base64.StdEncoding.DecodeString(text)
	need(base64.StdEncoding.EncodeToString(raw) == text, "base64 is not canonical")
	return raw
}

var escapes = func() *strings.Replacer {
	pairs := []string{`"`, `\"`, `\`, `\\`, "\b", `\b`, "\t", `\t`, "\n", `\n`, "\f", `\f`, "\r", `\r`}
	for c := rune(0); c < 0x20; c++ {
		pairs = append(pairs, string(c), fmt.Sprintf(`\u%04x`, c))
	}
	return strings.NewReplacer(pairs...)
}()

func encode(value any, depth int) string {
	var parts []string
	switch v := value.(type) {
	case string:
		return `"` + escapes.Replace(v) + `"`
	case float64:
		need(v > -(1<<53) && v < 1<<53, "a number is out of range")
		return strconv.FormatInt(int64(v), 10)
	case []any:
		need(depth <= 32, "JSON nests too deep")
		for _, item := range v {
			parts = append(parts, encode(item, depth+1))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case map[string]any:
		need(depth <= 32, "JSON nests too deep")
		for key := range v {
			need(is(`[\x00-\x7f]*`, key), "a key is not ASCII")
			parts = append(parts, key)
		}
		sort.Strings(parts)
		for i, key := range parts {
			parts[i] = encode(key, depth) + ":" + encode(v[key], depth+1)
		}
		return "{" + strings.Join(parts, ",") + "}"
	case nil:
		return "null"
	}
	return fmt.Sprint(value)
}

func object(text string) (value map[string]any) {
	need(json.Unmarshal([]byte(text), &value) == nil && value != nil && encode(value, 1) == text, "JSON is not canonical")
	return value
}

func texts(value any) (found []string) {
	list, _ := value.([]any)
	for _, item := range list {
		text, _ := item.(string)
		found = append(found, text)
	}
	return found
}

// split returns a note's text and its signature lines, whose base64 must be canonical.
func split(signed string) (text string, lines []string) {
	text, block, _ := strings.Cut(signed, "\n\n")
	need(is(`(— \S+ \S+\n)+`, block), "not a signed note")
	lines = strings.Split(strings.TrimSuffix(block, "\n"), "\n")
	for _, line := range lines {
		unbase64(line[strings.LastIndex(line, " ")+1:])
	}
	return text, lines
}

// signedBy ignores the signatures of other keys. note.Open checks only a key's first line, so each is opened alone too.
func signedBy(signed, signer string, keys ...string) bool {
	text, lines := split(signed)
	for _, key := range keys {
		if verifier, err := note.NewVerifier(key); err == nil && verifier.Name() == signer {
			_, err := note.Open([]byte(signed), note.VerifierList(verifier))
			holds := err == nil
			for _, line := range lines {
				_, err := note.Open([]byte(text+"\n\n"+line+"\n"), note.VerifierList(verifier))
				_, isFalse := err.(*note.InvalidSignatureError)
				holds = holds && !isFalse
			}
			if holds {
				return true
			}
		}
	}
	return false
}

var forms = map[string]string{
	"actor": `"` + name + `"`, "type": `"` + name + `"`, "body": `"` + digest + `"`, "chain": `"[0-9a-f]{32}"`,
	"clock": `[1-9]\d*`, "v": `[1-9]\d*`, "seq": `\d+`, "ledger": `null|"` + digest + `"`, "prev": `null|"` + digest + `"`,
	"refs": `\{.*\}`, "seen": `\[("` + digest + `",?)*\]`, "session": `null|"[A-Za-z0-9][A-Za-z0-9._:-]{0,79}"`,
	"time": `"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"`, "once": `"` + digest + `"`, "attachments": `\[("` + digest + `",?)*\]`,
}

func parseEvent(signed string) *event {
	text, signatures := split(signed)
	need(len(signatures) == 1, "an event needs exactly one signature line")
	magic, line, _ := strings.Cut(text, "\n")
	need(magic == "handoff-ledger/event/v1", "not an event")
	e := &event{note: signed, hash: tlog.RecordHash([]byte(signed)), header: object(line)}
	known := map[string]any{} // Go matches field names in any case, so an unknown key must not reach the struct.
	for key, form := range forms {
		value, present := e.header[key]
		need(present && is(form, encode(value, 1)) || !present && (key == "once" || key == "attachments"), "bad %s", key)
		known[key] = value
	}
	need(json.Unmarshal([]byte(encode(known, 1)), e) == nil, "bad header")
	_, err := time.Parse(time.RFC3339, e.Time)
	need(err == nil && (e.Prev == "") == (e.Seq == 0), "bad time or prev")
	for i, id := range e.Seen {
		need(id != e.Prev && (i == 0 || e.Seen[i-1] < id), "bad seen")
	}
	e.id, e.refs = hex.EncodeToString(e.hash[:]), e.header["refs"].(map[string]any)
	if (e.Ledger == "") != (e.Type == "init") || (e.Seq == 0) != (e.Type == "init" || e.Type == "chain") {
		need(false, "%s is out of place", e.Type)
	} else if e.Ledger == "" {
		e.Ledger = e.id
	}
	return e
}

func (e *event) ref(key string) string { text, _ := e.refs[key].(string); return text }

func (e *event) is(kind string) bool { return e.Type == kind && e.V == 1 }

func opens(commitment string, salt, content []byte) bool {
	sum := sha256.Sum256(bytes.Join([][]byte{salt, content}, nil))
	return len(salt) == 16 && hex.EncodeToString(sum[:]) == commitment
}

// parseCheckpoint stands in for tlog.ParseTree, which accepts only Go's own origin line.
func parseCheckpoint(signed string) (ledger, chain string, size int64, root tlog.Hash) {
	text, _ := split(signed)
	need(len(signed) <= 256<<10, "a checkpoint is too large")
	need(is(`handoff-ledger/`+digest+`/[0-9a-f]{32}\n[1-9]\d{0,15}\n\S{44}`, text), "not a checkpoint")
	lines := strings.Split(text, "\n")
	size, _ = strconv.ParseInt(lines[1], 10, 64)
	return lines[0][15:79], lines[0][80:], size, parseHash(lines[2])
}

func parseHash(text string) (hash tlog.Hash) {
	raw := unbase64(text)
	need(len(raw) == len(hash), "not a hash")
	copy(hash[:], raw)
	return hash
}
