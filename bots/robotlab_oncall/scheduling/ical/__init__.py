"""A schedule that is an iCalendar file or feed, which someone else keeps."""
