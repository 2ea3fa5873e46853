"""Why a run was late or is missing, and which live runs are behind."""
