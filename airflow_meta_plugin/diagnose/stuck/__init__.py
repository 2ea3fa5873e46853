"""Why something is not running: rules give causes, and chains follow them to the root cause."""
