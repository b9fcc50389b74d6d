"""Networks: graphs of tasks, and the scheduler that runs them."""
