"""The rules that replace a session: when, its handover, and the validation of its successor."""
