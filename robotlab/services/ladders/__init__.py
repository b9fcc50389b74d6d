"""Waking people: their ladders, how far each has got, and the rings that go to phones."""
