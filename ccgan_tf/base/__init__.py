"""What every layer needs: errors, the console, safe files, and the machine."""
