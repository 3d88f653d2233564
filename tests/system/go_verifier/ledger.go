package main

import (
	"encoding/hex"
	"encoding/json"
	"regexp"
	"sort"
	"strings"

	"golang.org/x/mod/sumdb/tlog"
)

type row struct {
	Table, Note, Salt string
	Content           *string
	Columns           []any
}

func unhex(text string) []byte {
	raw, err := hex.DecodeString(text)
	need(err == nil, "not hex")
	return raw
}

type history map[string]*event

// line is the events of a chain from its first up to e.
func (h history) line(e *event) []*event {
	line := make([]*event, e.Seq+1)
	for ; e != nil; e = h[e.Prev] {
		line[e.Seq] = e
	}
	return line
}

func (e *event) parents() []string { return append(strings.Fields(e.Prev), e.Seen...) }

func (h history) ancestors(e *event, found history) history {
	for _, id := range e.parents() {
		if found[id] == nil {
			found[id] = h[id]
			h.ancestors(h[id], found)
		}
	}
	return found
}

func (h history) checkLinks(e *event) {
	clock := int64(0)
	for _, id := range e.parents() {
		need(h[id] != nil, "%s lacks a parent", e.id)
		if h[id].Clock > clock {
			clock = h[id].Clock
		}
	}
	need(e.Clock == clock+1 && (clock == 0) == (e.Type == "init"), "%s has the wrong clock", e.id)
	need(e.Seq == 0 || h[e.Prev].Chain == e.Chain && h[e.Prev].Seq == e.Seq-1, "%s does not follow prev", e.id)
}

func (e *event) before(other *event) bool {
	return e.Clock < other.Clock || e.Clock == other.Clock && e.id < other.id
}

func (h history) matches(checkpoint string, last *event) bool {
	ledger, chain, size, root := parseCheckpoint(checkpoint)
	if last == nil || last.Ledger != ledger || last.Chain != chain || last.Seq+1 != size {
		return false
	}
	var stored []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, index := range indexes {
			hashes = append(hashes, stored[index])
		}
		return hashes, nil
	})
	line := h.line(last)
	for _, e := range line {
		hashes, _ := tlog.StoredHashesForRecordHash(e.Seq, e.hash, reader)
		stored = append(stored, hashes...)
	}
	actual, err := tlog.TreeHash(size, reader)
	return err == nil && actual == root && signedBy(checkpoint, "machine", line[0].ref("machine"))
}

var checkpointForm = regexp.MustCompile(`(.+\n){3}\n(— .+\n)+`)

func checkLedger(dump, ledger, anchors string) int {
	tables, rows, h := map[string][]row{}, map[string]row{}, history{}
	var order []*event
	for _, line := range strings.Split(strings.TrimSpace(dump), "\n") {
		var r row
		need(json.Unmarshal([]byte(line), &r) == nil, "not a dump")
		tables[r.Table] = append(tables[r.Table], r)
	}
	for _, r := range tables["events"] {
		e := parseEvent(string(unhex(r.Note)))
		columns := []any{e.id}
		for _, key := range strings.Fields("chain type actor time seq clock session once") {
			columns = append(columns, e.header[key])
		}
		need(encode(columns, 1) == encode(r.Columns, 1) && e.Ledger == ledger, "%s has the wrong columns or ledger", e.id)
		order, rows[e.id] = append(order, e), r
	}
	sort.Slice(order, func(i, j int) bool { return order[i].before(order[j]) })
	tips, erased, settled := history{}, map[string]bool{}, [][]string{}
	for _, e := range order {
		h.checkLinks(e)
		h[e.id], tips[e.id] = e, e
		h.checkSigner(e)
		delete(tips, e.Prev)
		if e.Actor == "operator" && e.is("redaction") {
			for _, id := range texts(e.refs["targets"]) {
				erased[id] = true
			}
		} else if e.Actor == "operator" && e.is("repair") {
			settled = append(settled, texts(e.refs["tips"]))
		}
	}
	need(h[ledger] != nil, "the first event is missing")
	h.checkForks(order, settled)
	checkContents(order, rows, tables["attachments"], erased)
	for _, r := range tables["checkpoints"] {
		tip := tips[texts(r.Columns)[1]]
		need(h.matches(string(unhex(r.Note)), tip), "a checkpoint is false")
		need(encode(r.Columns, 1) == encode([]any{tip.Chain, tip.id, float64(tip.Seq + 1)}, 1), "a checkpoint's columns differ")
		delete(tips, tip.id)
	}
	need(len(tips) == 0, "a chain has no checkpoint")
	need(checkpointForm.ReplaceAllString(anchors, "") == "", "not a checkpoint")
	for _, anchor := range checkpointForm.FindAllString(anchors, -1) {
		held := false
		for _, e := range order {
			held = held || h.matches(anchor, e)
		}
		need(held, "the ledger departs from an anchor")
	}
	return len(order)
}

// checkForks needs every event that shares its place to lie on the way to a tip that an operator's repair names.
func (h history) checkForks(order []*event, settled [][]string) {
	known, places := map[string]bool{}, map[[2]any][]*event{}
	for _, tips := range settled {
		for _, id := range tips {
			for e := h[id]; e != nil; e = h[e.Prev] {
				known[e.id] = true
			}
		}
	}
	for _, e := range order {
		place := [2]any{e.Chain, e.Prev}
		places[place] = append(places[place], e)
	}
	for _, rivals := range places {
		for _, e := range rivals {
			need(len(rivals) == 1 || known[e.id], "%s is one side of a fork", e.id)
		}
	}
}

func checkContents(order []*event, rows map[string]row, attachments []row, erased map[string]bool) {
	stored := map[[2]string]row{}
	for _, r := range attachments {
		stored[[2]string{texts(r.Columns)[0], texts(r.Columns)[1]}] = r
	}
	for _, e := range order {
		check := func(r row, commitment string) {
			need(r.Content == nil && erased[e.id] || r.Content != nil && opens(commitment, unhex(r.Salt), unhex(*r.Content)),
				"%s has a missing or altered body or attachment", e.id)
		}
		if check(rows[e.id], e.Body); rows[e.id].Content != nil {
			object(string(unhex(*rows[e.id].Content)))
		}
		for _, commitment := range e.Attachments {
			check(stored[[2]string{commitment, e.id}], commitment)
			delete(stored, [2]string{commitment, e.id})
		}
	}
	need(len(stored) == 0, "an attachment belongs to no event")
}
