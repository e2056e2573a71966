"""Review: a second agent judges a dispatch's commit."""
