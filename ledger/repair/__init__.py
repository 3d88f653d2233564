"""Building a new database from whichever copies of the events still verify."""
