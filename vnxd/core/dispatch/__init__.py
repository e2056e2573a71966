"""The rules for a dispatch on its terminal, from its branch being checked out to its ending."""
