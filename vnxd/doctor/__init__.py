"""`vnxd doctor`: trying a set-up before it is left alone. It changes nothing of the project."""
