"""The critical path of one run, cut into spans of time. Plain functions of loaded rows."""
