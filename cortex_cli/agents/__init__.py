"""What outside agents may bring: sandboxed indicators, and theses for the paper desk."""
