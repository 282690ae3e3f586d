"""Confine the process that runs a student's code. attnlab.running starts it, limits it and stops it."""

PARENT = "attngrade.sandbox.parent"
