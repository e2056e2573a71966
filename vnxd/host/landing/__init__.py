"""The git work of the merge queue. Only `apply` touches a branch or a file of the user's."""
