"""The merge queue, which lands finished work on a branch that is never red."""
