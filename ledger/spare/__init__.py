"""The spare copy: every event again, as plain files in HANDOFF_HOME."""
