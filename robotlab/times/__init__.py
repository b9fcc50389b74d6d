"""Times, periods and quiet hours as people type them, and times as they read them."""
