"""Reads a table for a guideline, runs its rules over what is known and unknown, and holds the advice."""
