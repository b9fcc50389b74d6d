"""Runs as OpenTelemetry traces. Nothing here is imported unless the program has the SDK.

A span may begin in one process and end days later in another, so none is held open in memory.
Its id and its start are stored, and it is exported whole after the commit that ends its work.
Work ends once, however often it is replayed, and so each span is exported once.
"""
