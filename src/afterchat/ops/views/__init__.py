"""Operations that only read, across records, work and workspaces."""
