"""Which dispatch goes to which terminal, and why the others wait."""
