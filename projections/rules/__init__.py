"""What each type of event does to the state. A rule reads headers only, so erasing a body changes no state."""
