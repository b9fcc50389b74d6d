"""People as members: questions, presence and channels."""
