"""Why something is not running: facts are loaded in batches, rules judge them, and chains lead to the root."""
