"""Simulations: a scripted model, an agent that runs it, and the real core in virtual time."""
