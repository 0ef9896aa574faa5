"""What the window shows of reports and logs from other machines."""
