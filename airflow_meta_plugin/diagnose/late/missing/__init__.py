"""Why a date has no run."""
