package main

import (
	"fmt"
	"sort"
	"strings"

	"golang.org/x/mod/sumdb/note"
)

// counts says whether an operator-key or a revocation has any effect.
func (e *event) counts(kind string) bool {
	for key := range e.header {
		if forms[key] == "" {
			return false
		}
	}
	key, err := note.NewVerifier(e.ref("key"))
	return e.is(kind) && e.Actor == "operator" && len(e.refs) == 1 && err == nil && (kind == "revocation" || key.Name() == "operator")
}

// past is the events of one kind that count and that e descends from, in replay order.
func (h history) past(e *event, kind string) (found []*event) {
	for _, earlier := range h.ancestors(e, history{}) {
		if earlier.counts(kind) {
			found = append(found, earlier)
		}
	}
	sort.Slice(found, func(i, j int) bool { return found[i].before(found[j]) })
	return found
}

func (h history) checkSigner(e *event) {
	line := h.line(e)
	machine, credential := line[0].ref("machine"), ""
	need(strings.HasPrefix(machine, "machine+") && (e.Type != "init" || e.Actor == "operator"), "%s opens a chain wrongly", e.id)
	need(e.Type != "chain" && !e.is("enrol") || e.Actor == "machine", "%s is not the machine's", e.id)
	if e.is("enrol") {
		key, err := note.NewVerifier(e.ref("key"))
		need(err == nil && is(name, key.Name()) && !is(`operator|machine`, key.Name()), "%s enrols a bad key", e.id)
	}
	if first := line[0]; first.Type == "chain" && (first.refs["credential"] != nil || first.refs["voucher"] != nil) {
		credential = first.ref("credential")
		key, err := note.NewVerifier(credential)
		text := fmt.Sprintf("handoff-ledger/voucher/v1\n%s\n%s\n%s\n", e.Ledger, e.Chain, machine)
		need(err == nil && key.Name() == "credential" && key.Verify([]byte(text), unbase64(first.ref("voucher"))), "a voucher is false")
		need(e.Actor != "operator", "%s is the operator's, on a credential's chain", e.id)
	}
	keys := []string{machine}
	if e.Actor == "operator" {
		keys = texts(h[e.Ledger].refs["operators"])
		for _, listing := range h.past(e, "operator-key") {
			keys = append(keys, listing.ref("key"))
		}
	} else if e.Actor != "machine" {
		for _, earlier := range line {
			if earlier.is("enrol") && strings.HasPrefix(earlier.ref("key"), e.Actor+"+") {
				keys = []string{earlier.ref("key")}
			}
		}
	}
	for _, key := range keys {
		if e.key == "" && signedBy(e.note, e.Actor, key) {
			e.key = key
		}
	}
	need(e.key != "", "%s is not signed by its actor's key", e.id)
	if e.restsOn = map[string]bool{e.key: true}; e.Actor != "operator" {
		e.restsOn[machine], e.restsOn[credential] = true, true
	}
	for _, revocation := range h.standing(h.past(e, "revocation")) {
		need(!e.restsOn[revocation.ref("key")], "%s rests on a key that it had seen revoked", e.id)
	}
}

func (h history) voids(revocations []*event, e *event) bool {
	for _, r := range revocations {
		if r != e && e.restsOn[r.ref("key")] && h.ancestors(r, history{})[e.id] == nil {
			return true
		}
	}
	void := e.Actor == "operator"
	for _, key := range texts(h[e.Ledger].refs["operators"]) {
		void = void && key != e.key
	}
	for _, listing := range h.past(e, "operator-key") {
		void = void && (listing.ref("key") != e.key || h.voids(revocations, listing))
	}
	return void
}

func (h history) standing(revocations []*event) (stand []*event) {
	for stands := map[*event]bool{}; ; {
		var open, sure, first []*event
		for _, r := range revocations {
			if !stands[r] && !h.voids(stand, r) {
				open = append(open, r)
			}
		}
		for i, r := range open {
			others := append(append(append([]*event{}, stand...), open[:i]...), open[i+1:]...)
			if !h.voids(others, r) {
				sure = append(sure, r)
			}
			if h.line(r)[0].ref("machine") == h[r.Ledger].ref("machine") {
				first = append(first, r)
			}
		}
		if open == nil {
			return stand
		} else if sure != nil {
			open = sure
		} else if first != nil {
			open = first
		}
		for _, r := range open {
			stand, stands[r] = append(stand, r), true
		}
	}
}
