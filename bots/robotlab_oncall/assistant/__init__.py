"""A robot that works an incident. Each of its runs is one for which no page waits."""
