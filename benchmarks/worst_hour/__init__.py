"""The pages under the largest backlogs and the widest and longest DAGs, without history."""
