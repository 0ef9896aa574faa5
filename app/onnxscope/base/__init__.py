"""What every layer needs: errors, records, units, text and files."""
