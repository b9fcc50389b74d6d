"""Robots: members whose answers come from a language model."""
