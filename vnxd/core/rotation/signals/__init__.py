"""Signs of rot, one module each. A signal looks at a terminal and may return a `Need`."""
