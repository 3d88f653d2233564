from tests.system.histories.driver import action

HANDSHAKE = """\
# HANDSHAKE

## § STANDING ORDERS

- Never push on day {n}. [operator | 2026-01-05 | Σ.⊤]

## § REASONING ARCHIVE

DECISION: Keep {n} gauges.
BECAUSE: {text}
DATE: 2026-01-06

## § CONTRADICTION LOG

[2026-01-08] [codex] CONTRADICTS [APPEND — elder] by [elder]: Gauge {n} is metric vs it reports feet
RESOLUTION: It reports feet.

## APPEND — elder

- Gauge {n} is metric. [elder | 2026-01-07 | Σ.⊤]
- {text}
"""
HANDOFF = """\
# Session Handoff — 2026-01-09 10:00

## Goal
Calibrate gauge {n}

## Next Step
{text}

## Odds and ends
{text}
"""


@action(2)
def import_file(history):
    number = len(history.made)
    name, template = history.random.choice(
        [("HANDSHAKE.md", HANDSHAKE), (f"2026-01-09_10-00_{number:08}_x.md", HANDOFF)]
    )
    path = history.root / "kept" / str(number) / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(template.format(n=number, text=history.text()), encoding="utf-8")
    history.anyone().import_files(path)
    history.learn(12)


@action(1)
def confirm_import(history):
    return history.usually("operator").confirm(history.pick("import")[0])
