"""Neighbours, partitions and votes: from an embedding to clusters."""
