"""Reading what an agent has logged: its tokens, its costs and what it did."""
