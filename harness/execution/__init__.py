"""Carry out a job, here or on a cluster, with no knowledge of phases or the store."""
