"""The Compare page: one row for each setup, and the details of the selected one."""
