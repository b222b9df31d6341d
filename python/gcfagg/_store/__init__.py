"""Files of named arrays: versions, migrations and atomic writes."""
