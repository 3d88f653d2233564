"""What a hook adds to a prompt or an edit. `matching` runs every time, so it imports next to nothing."""
