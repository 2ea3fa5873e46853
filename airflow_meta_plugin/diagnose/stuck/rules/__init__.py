"""Rules: functions of facts that read no clock and write nothing. One file a family."""
