// A verifier that shares no code with the product, written from docs/reference/format.md and the pages that it links.
//
//	outside ledger DUMP LEDGER_ID [CHECKPOINT_FILE]
//	outside proof FILE MACHINE_KEY
//
// It exits 0 if all verifies, and 3 with the reason if not.
package main

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/tlog"
)

func need(holds bool, reason string, values ...any) {
	if !holds {
		fmt.Printf("broken: "+reason+"\n", values...)
		os.Exit(3)
	}
}

func read(path string) string {
	content, err := os.ReadFile(path)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	return string(content)
}

var proofForm = regexp.MustCompile(`^c2sp\.org/tlog-proof@v1\nextra (\S+)\nindex (0|[1-9]\d*)\n((?:\S+\n)*)\n((?s:.*))$`)

func checkProof(text, machine string) string {
	parts := proofForm.FindStringSubmatch(text)
	need(parts != nil, "not a proof")
	extra := object(string(unbase64(parts[1])))
	own := texts([]any{extra["event"], extra["body"], extra["salt"]})
	e := parseEvent(own[0])
	need(is(`[0-9a-f]{32}`, own[2]) && opens(e.Body, unhex(own[2]), []byte(own[1])), "the body was altered")
	need(extra["keys"] != nil && len(extra) == 4, "extra has the wrong keys")

	var path tlog.RecordProof
	for _, line := range strings.Fields(parts[3]) {
		path = append(path, parseHash(line))
	}
	ledger, chain, size, root := parseCheckpoint(parts[4])
	need(ledger == e.Ledger && chain == e.Chain && parts[2] == strconv.FormatInt(e.Seq, 10), "the event is from elsewhere")
	need(tlog.CheckRecord(path, size, root, e.Seq, e.hash) == nil, "the event is not in the tree")
	need(signedBy(parts[4], "machine", machine), "the checkpoint is not that machine's")

	keys, opened := []string{machine}, false
	for _, signed := range append(texts(extra["keys"]), e.note) {
		k := parseEvent(signed)
		if k.Type == "init" {
			keys = append(keys, texts(k.refs["operators"])...)
		}
		need(k.Ledger == ledger && signedBy(signed, k.Actor, keys...), "%s is not signed by its actor's key", k.id)
		opened = opened || k.Seq == 0 && k.Chain == chain && k.ref("machine") == machine
		enrols := k.is("enrol") && k.Actor == "machine" && k.Chain == chain && k.Seq < e.Seq
		if enrols && !is(`(operator|machine)\+.*`, k.ref("key")) || k.counts("operator-key") {
			keys = append(keys, k.ref("key"))
		}
	}
	need(opened, "the chain's first event is missing")
	return fmt.Sprintf("%s %s %q", e.id, e.Actor, own[1])
}

func main() {
	switch args := os.Args[1:]; {
	case len(args) == 3 && args[0] == "proof":
		fmt.Println("proven:", checkProof(read(args[1]), args[2]))
	case len(args) == 3 && args[0] == "ledger":
		fmt.Println("intact:", checkLedger(read(args[1]), args[2], ""), "events")
	case len(args) == 4 && args[0] == "ledger":
		fmt.Println("intact:", checkLedger(read(args[1]), args[2], read(args[3])), "events")
	default:
		fmt.Fprintln(os.Stderr, "usage: outside ledger DUMP LEDGER_ID [CHECKPOINT_FILE] | proof FILE MACHINE_KEY")
		os.Exit(2)
	}
}
