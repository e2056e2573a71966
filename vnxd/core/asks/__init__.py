"""All that waits for a person's decision: listing it, answering it, and parking it when nobody does."""
