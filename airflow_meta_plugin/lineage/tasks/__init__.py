"""What happened to each task instance: its tries, pokes, XComs and events."""
