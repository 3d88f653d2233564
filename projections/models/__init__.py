"""What each type of event may hold in its refs and its body. Only a write or a replay loads these."""
