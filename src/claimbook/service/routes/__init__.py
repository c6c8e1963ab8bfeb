"""The routes, one module a topic. They check who asks, call the job's one function, and show."""
