"""Removing what is merged or spent, for `vnxd clean` and for `storage.keep`. Unmerged work always stays."""
