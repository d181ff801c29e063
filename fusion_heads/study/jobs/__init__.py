"""Doing a study's heavy work: what a job is, the processes that run jobs, and their order."""
