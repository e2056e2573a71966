"""The data that the rules decide on: `fleet` is durable, `policy` is the settings, and `state` has all."""
