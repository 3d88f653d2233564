"""How well the readers do on real handoff files: python tests/bench/import_accuracy.py FOLDER [--misses]

FOLDER/labels.json gives, for each file's relative path, `is_handoff`, `date` (ISO, null or "ambiguous") and `next`
(phrases, any one of which the newest handoff's next step must contain). Dates are compared by the day, and phrases
without regard to case, spacing or emphasis. A file that crashes or is refused is wrong in all that it states.
"""

import argparse
import json
import re
from collections import defaultdict
from pathlib import Path
from statistics import median

from handoff_ledger.importers.readers.dispatch import read_bytes
from ledger.errors import Refused


def plain(text):
    return " ".join(re.sub(r"[*`]", "", text or "").casefold().split())


def measure(folder):
    """For each measure, whether it holds of each file that it counts; and each next step's share of its file."""
    results, shares = defaultdict(dict), []
    for name, label in json.loads((folder / "labels.json").read_text(encoding="utf-8")).items():
        data = (folder / name).read_bytes()
        handoffs, crashed = (), False
        try:
            handoffs = read_bytes(folder / name, data).handoffs
        except Refused:
            pass
        except Exception:
            crashed = True
        results["crashes"][name] = crashed
        if not label["is_handoff"]:
            results["other files taken as handoffs"][name] = bool(handoffs)
            continue
        results["refusals"][name] = not handoffs and not crashed
        date, step = (handoffs[-1].date, handoffs[-1].next) if handoffs else (None, None)
        if label["next"]:
            results["next step right"][name] = any(plain(phrase) in plain(step) for phrase in label["next"])
            shares.append(len((step or "").encode()) / len(data))
        if label["date"] is None:
            results["dates given where none is stated"][name] = date is not None
        elif label["date"] != "ambiguous":
            results["date right"][name] = (date or "")[:10] == label["date"][:10]
    return results, shares


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--misses", action="store_true", help="name the files that went wrong")
    arguments = parser.parse_args()
    results, shares = measure(arguments.folder)
    for title, files in sorted(results.items()):
        count = sum(files.values())
        print(f"{title}: {count} of {len(files)} ({count / len(files):.0%})")
        for name, holds in files.items():
            if arguments.misses and holds != title.endswith("right"):
                print(f"    {name}")
    # Calling the whole file its next step would score full marks, so the size is part of the result.
    if shares:
        print(f"median share of a file taken as its next step: {median(shares):.0%}")


if __name__ == "__main__":
    main()
