"""Which branch recorded work belongs to, whether that branch is merged here, and how far the code has moved since."""
