"""Following a subscription's usage windows, and pacing work by them."""
