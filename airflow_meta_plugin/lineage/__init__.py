"""One run's attempts, reschedules, XComs and events, task by task."""
