"""The demo: a short story with scripted agents, played in a folder that is left for the user to explore."""

from handoff_ledger.demo.story import play as play
