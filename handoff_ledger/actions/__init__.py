"""The methods of `Workspace`, one module a subject. An import stays inside a method if it would slow a common call."""
