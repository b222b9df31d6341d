"""One reader per file format. Each returns what the file holds, and decides nothing about views."""
