"""What is open and who must act, worked out from `log` alone. It shares no code with the product.

It leaves out imported entries, and whatever depends on the clock or the working tree.
"""

from collections import Counter, defaultdict

TOPICS = {"contradiction", "question", "stuck", "unacknowledged", "declined", "gap", "failed-check"}


class Obligations:
    def __init__(self, log):
        self.events = {event["id"]: event for event in reversed(log) if event["in_effect"]}
        self.closed, self.withdrawn, self.declined, self.failed = set(), set(), set(), set()
        self.fillers, self.failures, self.tasks = {}, Counter(), defaultdict(str)
        for event in self.events.values():
            self._play(event, event["refs"], event["refs"].get("target"))

    def _play(self, event, refs, target):
        key, aimed_at = event["id"], self.events.get(target, {})
        if earlier := refs.get("replaces"):
            self.withdrawn.add(earlier)
            self.fillers = {gap: key if claim == earlier else claim for gap, claim in self.fillers.items()}
        match event["type"]:
            case "claim":
                self.fillers |= {refs["fills"]: key} if "fills" in refs else {}
                self.failed |= {key} if refs.get("proof") == "failed" else set()
            case "confirmation" if refs.get("proof") == "failed":
                self.failed.add(target)
            case "confirmation" if refs.get("proof") == "run" or event["actor"] == "operator":
                is_whole = not refs.get("partly") or (event["actor"] == "operator" and aimed_at["type"] != "claim")
                self.failed -= {target} if is_whole else set()
            case "retraction" | "merge" | "replacement":
                self.withdrawn.add(target)
                if event["type"] == "merge":
                    self.fillers = {gap: None if claim == target else claim for gap, claim in self.fillers.items()}
            case "prune":
                self.withdrawn.update(refs["targets"])
                self.fillers = {gap: None if claim in refs["targets"] else claim for gap, claim in self.fillers.items()}
            case "resolution" if not event["imported"]:
                self.closed.add(target)
                if refs["uphold"] != "claim":
                    self.withdrawn.add(aimed_at["refs"].get("target"))
            case "reply":
                if (
                    aimed_at["refs"].get("to", "anyone") in ("anyone", event["actor"])
                    or aimed_at["actor"] == event["actor"]
                ):
                    self.closed.add(target)
            case "ack":
                (self.closed if refs["confirmed"] else self.declined).add(target)
            case "task-fail":
                self.failures[target] += 1
                self.tasks[target] = "stuck" if self.failures[target] >= 3 else "started"
            case "task-start":
                self.tasks[target] = "started"
            case "task-done" | "task-skip":
                self.tasks[target] = "finished"
            case "task-reopen" | "task-undo":
                self.failures[target] *= self.tasks[target] == "started"
                self.tasks[target] = "pending"

    def covers(self, finding):
        event = self.events.get(finding["id"])
        is_unaddressed = event and event["type"] == "seam" and "to" not in event["refs"]
        return finding["topic"] in TOPICS and not event["imported"] and not is_unaddressed

    def open(self):
        """Each obligation as (topic, id, who must act)."""
        standing = [one for key, one in self.events.items() if key not in self.closed | self.withdrawn]
        disputed = {one["refs"].get("target") for one in standing if one["type"] == "contradiction"}
        found = set()
        for event in (one for one in standing if not one["imported"]):
            key, refs = event["id"], event["refs"]
            match event["type"]:
                case "contradiction":
                    found.add(("contradiction", key, "operator"))
                case "message":
                    found.add(("question", key, refs.get("to", "anyone")))
                case "seam" if "to" in refs:
                    is_declined = key in self.declined
                    found.add(("declined", key, event["actor"]) if is_declined else ("unacknowledged", key, refs["to"]))
                case "gap" if key not in self.fillers or self.fillers[key] in self.withdrawn:
                    found.add(("gap", key, "anyone"))
                case "task" if self.tasks[key] == "stuck":
                    found.add(("stuck", key, "operator"))
                case "claim" | "decision" if key in self.failed - disputed:
                    found.add(("failed-check", key, event["actor"]))
        return found
